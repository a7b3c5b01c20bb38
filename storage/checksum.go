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
// digest catches both, and stands for the state when replicas compare. It is inverted
// for a doubtful state.
const checksumSize = 8

// Stored is a state and its digest. The zero value is no record.
type Stored struct {
	State  []byte
	Digest uint64
	// Doubtful marks a state that was written over a damaged one, and so may lack writes that
	// this node has acknowledged. It stays so through all changes but Settle.
	Doubtful bool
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
func seal(key, state []byte, doubtful bool) ([]byte, Stored) {
	if state == nil {
		return nil, Stored{}
	}
	digest := Digest(key, state)
	checksum := digest
	if doubtful {
		checksum = ^digest
	}
	value := append(binary.BigEndian.AppendUint64(make([]byte, 0, checksumSize+len(state)), checksum), state...)
	return value, Stored{value[checksumSize:], digest, doubtful}
}

func unseal(key, value []byte) (Stored, error) {
	if value == nil {
		return Stored{}, nil
	}
	if len(value) < checksumSize {
		return Stored{}, ErrDamaged
	}
	checksum, digest := binary.BigEndian.Uint64(value), Digest(key, value[checksumSize:])
	if checksum != digest && checksum != ^digest {
		return Stored{}, ErrDamaged
	}
	return Stored{value[checksumSize:], digest, checksum != digest}, nil
}
