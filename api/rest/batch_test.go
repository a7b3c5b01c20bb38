package rest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"dynring/kv"
	"dynring/quorum"
)

func TestEachOperationOfABatchHasItsResult(t *testing.T) {
	const batch = `{"ops": [
		{"op": "put", "key_base64": "/w==", "value": "", "content_type": "text/plain", "ttl": "1m", "context": "old"},
		{"op": "get", "key": "a"},
		{"op": "delete", "key": "a"}]}`
	for want, store := range map[string]*fakeStore{
		`{"status":200,"context":"seen","value":""}`:                               holding(""),
		`{"status":300,"context":"seen","siblings":[{"value":"x"},{"value":"y"}]}`: holding("x", "y"),
	} {
		reply := serve(t, Config{KV: store}).do("POST", "/v1/batch/b?r=1&w=all", batch)
		require.JSONEq(t, `{"results":[{"status":204},`+want+`,{"status":204}]}`, reply.body)
		all := kv.Options{Level: quorum.All}
		require.Equal(t, []kv.Op{
			{Key: "\xff", Write: kv.Write{Value: []byte{}, ContentType: "text/plain", TTL: time.Minute, Context: "old", Options: all}},
			{Key: "a", Get: true, Write: kv.Write{Options: kv.Options{Level: 1}}},
			{Key: "a", Write: kv.Write{Delete: true, Options: all}},
		}, store.seen())
	}
	reply := serve(t, Config{KV: &fakeStore{err: quorum.ErrUnavailable}}).do("POST", "/v1/batch/b", batch)
	require.Equal(t, 200, reply.status)
	require.Equal(t, 3, strings.Count(reply.body, `{"status":503,"error":{"code":"unavailable"`))
}

func TestAMalformedBatchChangesNothing(t *testing.T) {
	const good = `{"op":"put","key":"a","value":"v"}`
	store := holding()
	s := serve(t, Config{KV: store})
	for op, message := range map[string]string{
		`{"op":"set","key":"a"}`:                                  `ops[1]: "op" is "set"`,
		`{"op":"put","key":"a"}`:                                  `"value" is missing`,
		`{"op":"put","value":"v"}`:                                `"key" is missing`,
		`{"op":"put","key":"a","value":1}`:                        "must be a string",
		`{"op":"put","key":"a","value":"v","tll":"1s"}`:           `unknown field "tll"`,
		`{"op":"put","key":"a","value":"v","ttl":""}`:             "not a duration",
		`{"op":"put","key":"a","value":"v","context":""}`:         "context is empty",
		`{"op":"put","key":"a","value":"","content_type":"a\nb"}`: "one line",
		`{"op":"put","key":"\ud800","value":"v"}`:                 "surrogate",
		`{"op":"delete","key":"a","value":"v"}`:                   "a delete takes no",
		`{"op":"get","key":"a","context":"c"}`:                    "a get takes no",
		`null,` + good:                                            "null is no operation",
		strings.Repeat("[", 100_000):                              "depth",
	} {
		reply := s.do("POST", "/v1/batch/b", `{"ops":[`+good+","+op+"]}")
		require.Equal(t, 400, reply.status, message)
		require.Contains(t, reply.Message, message)
	}
	require.Contains(t, s.do("POST", "/v1/batch/b", `{}`).Message, `no "ops"`)
	require.Contains(t, s.do("POST", "/v1/batch/b?r=1", `{"ops":[`+good+`]}`).Message, "r would be ignored")
	require.Equal(t, 413, s.do("POST", "/v1/batch/b", `{"ops":[`+strings.Repeat(good+",", 1000)+good+`]}`).status)
	require.Empty(t, store.seen())

	require.Equal(t, 200, s.do("POST", "/v1/batch/b", `{"ops":[`+strings.Repeat(good+",", 999)+good+`]}`).status)
	require.Len(t, store.seen(), 1000)
}
