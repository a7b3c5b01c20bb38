package cql_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/test/sim"
)

// FuzzFrames sends any bytes after a handshake. No reply may be malformed or an internal
// error, and the node must go on serving.
func FuzzFrames(f *testing.F) {
	named := cqltest.Parameters{Consistency: cqltest.One, Values: []cqltest.Value{{Name: "k", Bytes: []byte("k")}}, PageSize: 1, PagingState: []byte{1}, Timestamp: 1}
	for op, body := range map[frame.Opcode][]byte{
		frame.OpQuery:    cqltest.Query("SELECT * FROM ks.t WHERE k = :k", named),
		frame.OpPrepare:  cqltest.Prepare(insert),
		frame.OpExecute:  cqltest.Execute("0123456789abcdef", named),
		frame.OpBatch:    cqltest.Batch(cqltest.Parameters{Consistency: cqltest.One}, cqltest.Batched{Text: insert, Values: []cqltest.Value{{Bytes: []byte("k")}, {Unset: true}}}),
		frame.OpRegister: frame.AppendStrings(nil, "SCHEMA_CHANGE"),
	} {
		h := frame.Header{Version: frame.Version, Op: op}
		f.Add(false, h.Append(nil, body))
		h.Flags = frame.Compressed
		f.Add(false, h.Append(nil, frame.CompressionNamed("lz4").Compress(nil, body)))
		f.Add(true, h.Append(nil, frame.CompressionNamed("snappy").Compress(nil, body)))
	}
	f.Fuzz(func(t *testing.T, snappy bool, input []byte) {
		sim.Run(t, sim.Options{Nodes: 1}, func(t *testing.T, c *sim.Cluster) {
			compression := map[bool]string{false: "lz4", true: "snappy"}[snappy]
			conn := withTable(t, c, "COMPRESSION", compression)
			conn.Compression = frame.CompressionNamed(compression)
			_, _ = io.Copy(conn, bytes.NewReader(input)) // The node may hang up first.
			require.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Second)))
			for {
				reply, err := conn.Receive()
				if err != nil {
					require.NotErrorAs(t, err, new(*fault.Error))
					break
				}
				require.False(t, reply.Op == frame.OpError && reply.Code == fault.Server, reply.Message)
			}
			connect(t, c, c.Nodes[0]).run("SELECT * FROM system.local")
		})
	})
}
