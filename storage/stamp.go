package storage

import "encoding/binary"

// The stamp is a number that lies among the records, and so goes back with them if they alone
// are replaced by an older copy:
//
//	"age"  →  checksum (8) | number (8)
var stampKey = []byte("age")

// Stamp sets the stamp, durably, even on a disk that is nearly full.
func (s *Store) Stamp(number int64) (err error) {
	value, _ := seal(stampKey, binary.BigEndian.AppendUint64(nil, uint64(number)), false)
	s.BetweenCommits(func() { err = s.disk.Commit([]Entry{{stampKey, value}}) })
	return err
}

// ReadStamp returns zero for a disk that has none, and reports false if it is damaged.
func ReadStamp(disk Disk) (number int64, ok bool) {
	value, err := disk.Get(stampKey)
	if err != nil || value == nil {
		return 0, err == nil
	}
	stored, err := unseal(stampKey, value)
	if err != nil || len(stored.State) != 8 {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(stored.State)), true
}
