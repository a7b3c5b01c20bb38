package storage

import (
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// A value on disk is
//
//	digest of key and state (8) | state
//
// Badger serves flipped bits as data, and a value that it cannot read as empty. The
// digest catches both, and stands for the state when replicas compare.
const checksumSize = 8

// Stored is a state and its digest. The zero value is no record.
type Stored struct {
	State  []byte
	Digest uint64
}

// Digest hashes a key and its state. It is zero for no state.
func Digest(key, state []byte) uint64 {
	if state == nil {
		return 0
	}
	high, low := bits.Mul64(xxhash.Sum64(key)|1, xxhash.Sum64(state)|1)
	return high ^ low
}

// seal returns the bytes to store, and the state within them.
func seal(key, state []byte) ([]byte, Stored) {
	if state == nil {
		return nil, Stored{}
	}
	digest := Digest(key, state)
	value := append(binary.BigEndian.AppendUint64(make([]byte, 0, checksumSize+len(state)), digest), state...)
	return value, Stored{value[checksumSize:], digest}
}

func unseal(key, value []byte) (Stored, error) {
	if value == nil {
		return Stored{}, nil
	}
	if len(value) < checksumSize || binary.BigEndian.Uint64(value) != Digest(key, value[checksumSize:]) {
		return Stored{}, ErrDamaged
	}
	return Stored{value[checksumSize:], binary.BigEndian.Uint64(value)}, nil
}
