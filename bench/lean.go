package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"

	"dynring/test/harness"
)

// leanClient is one HTTP connection that leaves the CPU to the servers, so that the ratios are theirs.
// It needs replies with a Content-Length.
type leanClient struct {
	conn    net.Conn
	in      *bufio.Reader
	login   string // a header line, if any
	request []byte
	reply   []byte
}

func dialLean(ctx context.Context, c *harness.Cluster, n *harness.Node) (_ *leanClient, err error) {
	l := &leanClient{}
	if c.Credentials == nil {
		l.conn, err = net.Dial("tcp", n.Addr("http"))
	} else {
		l.conn, err = tls.Dial("tcp", n.Addr("http"), c.Credentials.TLS)
		l.login = "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("admin:"+c.Credentials.Password)) + "\r\n"
	}
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = l.conn.Close() })
	l.in = bufio.NewReader(l.conn)
	return l, nil
}

func (c *leanClient) do(method, path string, body []byte) error {
	c.request = fmt.Appendf(c.request[:0], "%s %s HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n", method, path, c.login, len(body))
	c.request = append(c.request, body...)
	if _, err := c.conn.Write(c.request); err != nil {
		return err
	}
	var status, size int
	line, err := c.in.ReadSlice('\n')
	if fields := bytes.Fields(line); len(fields) > 1 {
		status, _ = strconv.Atoi(string(fields[1]))
	}
	for ; err == nil && len(line) > len("\r\n"); line, err = c.in.ReadSlice('\n') {
		if digits, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			size, _ = strconv.Atoi(string(bytes.TrimSpace(digits)))
		}
	}
	if err != nil {
		return err
	}
	c.reply = slices.Grow(c.reply[:0], size)[:size]
	if _, err = io.ReadFull(c.in, c.reply); err == nil && status/100 != 2 {
		err = fmt.Errorf("status %d: %s", status, c.reply)
	}
	return err
}

// expect gets a path whose reply must name a field so many times.
func (c *leanClient) expect(path, field string, count int) error {
	err := c.do(http.MethodGet, path, nil)
	if got := bytes.Count(c.reply, []byte(field)); err == nil && got != count {
		err = fmt.Errorf("read %d items of %d", got, count)
	}
	return err
}
