package topology

// Kafka's limit on a fetch counts compressed bytes, and sarama inflates a whole response at once, which can be ten
// thousand times as much. So its connections pass through here, where the limit is held to the bytes after decompression.

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/IBM/sarama"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// boundFetches makes the config's connections boundedConns. They must see plain text, so they take over its TLS.
func boundFetches(c *sarama.Config) *sarama.Config {
	plain := &net.Dialer{Timeout: c.Net.DialTimeout, KeepAlive: c.Net.KeepAlive}
	dial := plain.Dial
	if c.Net.TLS.Enable {
		dial = (&tls.Dialer{NetDialer: plain, Config: c.Net.TLS.Config}).Dial
	}
	c.Net.TLS.Enable, c.Net.TLS.Config, c.Net.Proxy.Enable, c.Net.Proxy.Dialer = false, nil, true, boundedDialer(dial)
	return c
}

type boundedDialer func(network, address string) (net.Conn, error)

func (dial boundedDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := dial(network, address)
	if err != nil {
		return nil, err
	}
	return &boundedConn{Conn: conn, fetches: map[int32]fetchAsked{}, packing: 1}, nil
}

// boundedConn leaves out of each fetch response the batches past the request's limit, as
// a broker may. Like a broker, it lets the first one through whatever its size.
type boundedConn struct {
	net.Conn
	// response is what is left of the one that is being read, and body its buffer if it is a fetch's.
	response io.Reader
	body     *[]byte

	mu sync.Mutex
	// fetches are the unanswered ones, by correlation id.
	fetches map[int32]fetchAsked
	// packing is the last response's size on the wire, as a share of that after decompression.
	packing float64
}

type fetchAsked struct {
	version int16
	limit   int
}

// Write takes one whole request, which is how sarama writes. It asks for no more than will probably be kept.
func (c *boundedConn) Write(request []byte) (int, error) {
	const (
		flexibleFrom = 12
		leastAsked   = 4 << 10
	)
	header := kbin.Reader{Src: request}
	if header.Int32(); kmsg.Key(header.Int16()) != kmsg.Fetch {
		return c.Conn.Write(request)
	}
	version, id := header.Int16(), header.Int32()
	if header.NullableString(); version >= flexibleFrom {
		kmsg.SkipTags(&header)
	}
	header.Span(12) // the replica, the wait and the least bytes
	at, limit := len(request)-len(header.Src), int(header.Int32())
	if err := header.Complete(); err != nil {
		return 0, err
	}
	c.mu.Lock()
	c.fetches[id], request = fetchAsked{version, limit}, bytes.Clone(request)
	binary.BigEndian.PutUint32(request[at:], uint32(min(limit, max(leastAsked, int(float64(limit)*c.packing)))))
	c.mu.Unlock()
	return c.Conn.Write(request)
}

func (c *boundedConn) Read(into []byte) (int, error) {
	for {
		if c.response != nil {
			switch n, err := c.response.Read(into); {
			case !errors.Is(err, io.EOF):
				return n, err
			case n > 0:
				return n, nil
			}
		}
		var err error
		if c.response, err = c.nextResponse(); err != nil {
			return 0, err
		}
	}
}

var bodies = sync.Pool{New: func() any { return new([]byte) }}

func (c *boundedConn) nextResponse() (io.Reader, error) {
	if c.response = nil; c.body != nil {
		bodies.Put(c.body)
		c.body = nil
	}
	head := make([]byte, 8)
	if _, err := io.ReadFull(c.Conn, head); err != nil {
		return nil, err
	}
	size, id := int32(binary.BigEndian.Uint32(head))-4, int32(binary.BigEndian.Uint32(head[4:]))
	c.mu.Lock()
	asked, isFetch := c.fetches[id]
	delete(c.fetches, id)
	c.mu.Unlock()
	if !isFetch || size < 0 || size > sarama.MaxResponseSize {
		return io.MultiReader(bytes.NewReader(head), io.LimitReader(c.Conn, int64(size))), nil
	}
	c.body = bodies.Get().(*[]byte)
	*c.body = slices.Grow((*c.body)[:0], int(size))[:size]
	if _, err := io.ReadFull(c.Conn, *c.body); err != nil {
		return nil, err
	}
	body, packing, err := trimFetch(*c.body, asked)
	if packing > 0 {
		c.mu.Lock()
		c.packing = packing
		c.mu.Unlock()
	}
	binary.BigEndian.PutUint32(head, uint32(len(body)+4))
	return &net.Buffers{head, body}, err
}

// Where a batch has its length, which counts from the end of that field, its format and its codec, and where its records start.
const lengthAt, formatAt, codecAt, recordsAt = 8, 16, 22, 61

// trimFetch takes a response from after its correlation id. The packing is 0 if it has no records.
func trimFetch(body []byte, asked fetchAsked) (_ []byte, packing float64, _ error) {
	response, rest := kmsg.FetchResponse{Version: asked.version}, kbin.Reader{Src: body}
	if response.IsFlexible() {
		kmsg.SkipTags(&rest)
	}
	if err := response.UnsafeReadFrom(rest.Src); err != nil {
		return nil, 0, err
	}
	var (
		sent, inflated int
		full           bool
	)
	for _, topic := range response.Topics {
		for i := range topic.Partitions {
			batches, kept := &topic.Partitions[i].RecordBatches, 0
			for rest := *batches; !full && len(rest) >= recordsAt; rest = (*batches)[kept:] {
				length := lengthAt + 4 + int(binary.BigEndian.Uint32(rest[lengthAt:]))
				if length > len(rest) {
					kept = len(*batches) // sarama learns from a cut batch how much to ask for
					break
				}
				size := inflatedSize(rest[:length], int64(asked.limit))
				if full = inflated > 0 && inflated+size > asked.limit; !full {
					sent, inflated, kept = sent+length, inflated+size, kept+length
				}
			}
			if full {
				*batches = (*batches)[:kept]
			}
		}
	}
	if inflated > 0 {
		packing = float64(sent) / float64(inflated)
	}
	if full {
		body = response.AppendTo(bytes.Clone(body[:len(body)-len(rest.Src)]))
	}
	return body, packing, nil
}

var (
	zstdReaders = sync.Pool{New: func() any {
		reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true)) // these options are valid
		return reader
	}}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	lz4Readers  = sync.Pool{New: func() any { return lz4.NewReader(nil) }}
)

// inflatedSize counts a batch's bytes up to about the limit. One that cannot be read counts as it is, and is left for sarama to report.
func inflatedSize(batch []byte, limit int64) int {
	if len(batch) < recordsAt || batch[formatAt] != 2 {
		return len(batch)
	}
	records := batch[recordsAt:]
	var (
		plain io.Reader
		err   error
	)
	switch sarama.CompressionCodec(batch[codecAt] & 7) {
	case sarama.CompressionGZIP:
		reader := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(reader)
		plain, err = reader, reader.Reset(bytes.NewReader(records))
	case sarama.CompressionZSTD:
		reader := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(reader)
		plain, err = reader, reader.Reset(bytes.NewReader(records))
	case sarama.CompressionLZ4:
		reader := lz4Readers.Get().(*lz4.Reader)
		defer lz4Readers.Put(reader)
		reader.Reset(bytes.NewReader(records))
		plain = reader
	case sarama.CompressionSnappy:
		whole, _ := xerial.Decode(records)
		return max(len(batch), len(whole))
	}
	if plain == nil || err != nil {
		return len(batch)
	}
	size, _ := io.CopyN(io.Discard, plain, limit+1)
	return max(len(batch), int(size))
}
