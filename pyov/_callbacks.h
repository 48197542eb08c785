/* The Python functions that the library calls. Only cffi reads this file. */
extern "Python" pyov_poll_e python_run_signal_handlers(void);
extern "Python" void python_finish_request(void *token);
