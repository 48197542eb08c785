// Arrow's own reader and writer for sparse messages, which pyarrow does not expose.
//
//   oracle encode FORMAT BITS < dense messages > sparse messages
//   oracle decode < sparse messages > dense messages
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/sparse_tensor.h>

#include <cstdio>
#include <string>

using namespace arrow;

template <typename Sparse>
static std::shared_ptr<SparseTensor> make(const Tensor &dense, const std::string &bits) {
    auto type = bits == "8" ? int8() : bits == "16" ? int16() : bits == "32" ? int32() : int64();
    return Sparse::Make(dense, type).ValueOrDie();
}

static Status encode(io::InputStream *in, io::OutputStream *out, std::string format, char *bits) {
    auto dense = ipc::ReadTensor(in).ValueOrDie();
    auto sparse = format == "coo"   ? make<SparseCOOTensor>(*dense, bits)
                  : format == "csr" ? make<SparseCSRMatrix>(*dense, bits)
                  : format == "csc" ? make<SparseCSCMatrix>(*dense, bits)
                                    : make<SparseCSFTensor>(*dense, bits);
    int32_t header;
    int64_t body;
    return ipc::WriteSparseTensor(*sparse, out, &header, &body);
}

static Status decode(io::InputStream *in, io::OutputStream *out) {
    auto dense = ipc::ReadSparseTensor(in).ValueOrDie()->ToTensor().ValueOrDie();
    int32_t header;
    int64_t body;
    return ipc::WriteTensor(*dense, out, &header, &body);
}

int main(int count, char **words) {
    std::string bytes;
    for (int byte; (byte = std::getchar()) != EOF;) bytes += static_cast<char>(byte);
    const auto size = static_cast<int64_t>(bytes.size());
    io::BufferReader in(Buffer::FromString(std::move(bytes)));
    while (in.Tell().ValueOrDie() < size) {
        auto out = io::BufferOutputStream::Create().ValueOrDie();
        Status status = count == 4 ? encode(&in, out.get(), words[2], words[3]) : decode(&in, out.get());
        if (!status.ok()) status.Abort();
        auto message = out->Finish().ValueOrDie();
        std::fwrite(message->data(), 1, static_cast<size_t>(message->size()), stdout);
    }
}
