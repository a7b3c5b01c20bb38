package crowd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"dynring/api/cql/cqltest"
	"dynring/api/cql/fault"
	"dynring/api/cql/frame"
	"dynring/coordination/jute"
	"dynring/coordination/tree"
)

// HTTP keeps values in the bucket crowd.
var HTTP = &Protocol{
	Port:  "http",
	setUp: func(*Client) error { return nil },
	greet: func(c *Client) error { return c.do(httpRequest("GET /v1/kv/crowd/none", nil)) },
	put:   httpPut, create: httpPut,
	get: func(key string) net.Buffers { return httpRequest("GET /v1/kv/crowd/"+key, nil) },
	receive: func(c *Client) (int, error) {
		reply, err := http.ReadResponse(c.in, nil)
		if err != nil {
			return 0, err
		}
		defer reply.Body.Close()
		if reply.StatusCode < http.StatusMultipleChoices {
			return skip(reply.Body, int(reply.ContentLength))
		}
		text, err := io.ReadAll(reply.Body)
		switch reply.StatusCode {
		case http.StatusNotFound:
			return 0, err
		case http.StatusTooManyRequests, http.StatusRequestEntityTooLarge:
			return 0, fmt.Errorf("%w: %s", ErrRefused, text)
		}
		return 0, fmt.Errorf("%s: %s", reply.Status, text)
	},
}

func httpPut(key string, value []byte) net.Buffers {
	return httpRequest("PUT /v1/kv/crowd/"+key, value)
}

func httpRequest(line string, body []byte) net.Buffers {
	return net.Buffers{fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", line, len(body)), body}
}

// CQL keeps values in the table crowd.t.
var CQL = &Protocol{
	Port: "cql",
	setUp: func(c *Client) error {
		return errors.Join(
			c.do(cqlQuery("CREATE KEYSPACE crowd WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 3}", nil)),
			c.do(cqlQuery("CREATE TABLE crowd.t (k text PRIMARY KEY, v blob)", nil)))
	},
	greet: func(c *Client) error {
		return c.do(cqlFrame(frame.OpStartup, frame.AppendString(frame.AppendStrings(nil, "CQL_VERSION"), "3.0.0"), nil))
	},
	put: cqlPut, create: cqlPut,
	get: func(key string) net.Buffers { return cqlQuery("SELECT v FROM crowd.t WHERE k = '"+key+"'", nil) },
	receive: func(c *Client) (int, error) {
		h, err := frame.ReadHeader(c.in)
		if err != nil {
			return 0, err
		}
		if h.Op != frame.OpError {
			return skip(c.in, int(h.Length))
		}
		body := make([]byte, h.Length)
		if _, err := io.ReadFull(c.in, body); err != nil {
			return 0, err
		}
		in := frame.NewReader(body)
		code, message := fault.Code(in.Int()), in.Text()
		if code == fault.Overloaded || code == fault.Invalid {
			return 0, fmt.Errorf("%w: %s", ErrRefused, message)
		}
		return 0, errors.New(message)
	},
}

func cqlPut(key string, value []byte) net.Buffers {
	return cqlQuery("INSERT INTO crowd.t (k, v) VALUES ('"+key+"', ?)", value)
}

// cqlQuery binds the value, if there is one, without copying it.
func cqlQuery(text string, value []byte) net.Buffers {
	p := cqltest.Parameters{Consistency: cqltest.Quorum}
	if value == nil {
		return cqlFrame(frame.OpQuery, cqltest.Query(text, p), nil)
	}
	p.Values = []cqltest.Value{{}}
	start := cqltest.Query(text, p)
	return cqlFrame(frame.OpQuery, frame.AppendInt(start[:len(start)-4], len(value)), value)
}

func cqlFrame(op frame.Opcode, start, rest []byte) net.Buffers {
	b := frame.Header{Version: frame.Version, Op: op}.Append(nil, start)
	binary.BigEndian.PutUint32(b[frame.HeaderSize-4:], uint32(len(start)+len(rest)))
	return net.Buffers{b, rest}
}

// ZooKeeper keeps values in the children of the root.
var ZooKeeper = &Protocol{
	Port:  "zookeeper",
	setUp: func(*Client) error { return nil },
	greet: func(c *Client) error {
		const timeoutMillis, passwordSize = 40_000, 16
		b := jute.AppendCount(jute.AppendLong(jute.AppendCount(nil, 0), int64(0)), timeoutMillis)
		b = jute.AppendBuffer(jute.AppendLong(b, int64(0)), make([]byte, passwordSize))
		greeting := &Client{Conn: c.Conn, in: c.in, patience: c.patience}
		greeting.Protocol = &Protocol{receive: func(c *Client) (int, error) {
			size, err := c.in.Peek(4)
			if err != nil {
				return 0, err
			}
			return c.in.Discard(4 + int(binary.BigEndian.Uint32(size)))
		}}
		return greeting.do(net.Buffers{jute.AppendBuffer(nil, b)})
	},
	put: func(key string, value []byte) net.Buffers {
		return znodeRequest(tree.OpSetData, key, value, jute.AppendCount(nil, tree.AnyVersion))
	},
	create: func(key string, value []byte) net.Buffers {
		acl := tree.AppendGrants(nil, []tree.Grant{{Rights: tree.AllRights, Scheme: "world", ID: "anyone"}})
		return znodeRequest(tree.OpCreate, key, value, jute.AppendInt(acl, tree.Persistent))
	},
	get: func(key string) net.Buffers {
		const opGetData = 4
		return znodeRequest(opGetData, key, nil, jute.AppendBool(nil, false))
	},
	receive: func(c *Client) (int, error) {
		const headerSize = 4 + 4 + 8 + 4 // length, xid, zxid, code
		header, err := c.in.Peek(headerSize)
		if err != nil {
			return 0, err
		}
		code := tree.Code(binary.BigEndian.Uint32(header[headerSize-4:]))
		size, err := skip(c.in, 4+int(binary.BigEndian.Uint32(header)))
		if code == tree.QuotaExceeded {
			return 0, fmt.Errorf("%w: the tree is full", ErrRefused)
		}
		return size, errors.Join(err, code.Err())
	},
}

func znodeRequest(op tree.OpCode, key string, value, end []byte) net.Buffers {
	const xid = 1
	start := jute.AppendString(jute.AppendInt(jute.AppendCount(nil, xid), op), "/"+key)
	if value != nil {
		start = jute.AppendCount(start, len(value))
	}
	return net.Buffers{append(jute.AppendCount(nil, len(start)+len(value)+len(end)), start...), value, end}
}
