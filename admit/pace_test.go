package admit

import (
	"bytes"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALongWriteLastsWhileItsClientKeepsThePace(t *testing.T) {
	pace := Pace{Stride: 1000, Timeout: 16 * time.Second}
	data := bytes.Repeat([]byte("0123456"), 1000)
	for name, client := range map[string]struct {
		bite, wanted int
		pause        time.Duration
		lasts        time.Duration // until it is cut off, if it is
	}{
		"steady":    {bite: 100, wanted: len(data), pause: 1400 * time.Millisecond},
		"dribbling": {bite: 100, wanted: len(data), pause: 1700 * time.Millisecond, lasts: pace.Timeout},
		"stalled":   {bite: 3000, wanted: 3000, lasts: pace.Timeout + time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				c, received := &Conn{Conn: near, gate: newGate(100)}, make(chan []byte, 1)
				go func() {
					var got bytes.Buffer
					for err := error(nil); err == nil && got.Len() < client.wanted; {
						time.Sleep(client.pause)
						_, err = io.CopyN(&got, far, int64(client.bite))
					}
					received <- got.Bytes()
				}()
				began := time.Now()
				written, err := pace.Write(c, data, c, c.SetWriteDeadline)
				if client.lasts == 0 {
					require.NoError(t, err)
					require.Equal(t, len(data), written)
				} else {
					require.ErrorIs(t, err, os.ErrDeadlineExceeded)
					require.Equal(t, client.lasts, time.Since(began))
				}
				require.NoError(t, near.Close())
				require.Equal(t, data[:written], <-received)
			})
		})
	}
}
