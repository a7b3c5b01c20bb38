package codec

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

const tokenVersion = 1

// Token wraps payload for a client to hand back, as with a context or a cursor:
//
//	base64url( version (1) | payload | CRC-32 of scope, version and payload (4) )
//
// scope says what the token is for, so that one used elsewhere fails like a damaged one.
func Token(scope, payload []byte) string {
	b := append(append(make([]byte, 0, len(payload)+5), tokenVersion), payload...)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, tokenSum(scope, b)))
}

// OpenToken returns the payload of a token that was made for scope.
func OpenToken(scope []byte, token string) ([]byte, error) {
	b, err := base64.RawURLEncoding.Strict().DecodeString(token)
	end := len(b) - 4
	if err != nil || end < 1 || binary.BigEndian.Uint32(b[end:]) != tokenSum(scope, b[:end]) {
		return nil, ErrMalformed
	}
	if b[0] != tokenVersion {
		return nil, fmt.Errorf("%w: unknown token version %d", ErrMalformed, b[0])
	}
	return b[1:end], nil
}

func tokenSum(scope, b []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(scope), crc32.IEEETable, b)
}
