package auth

import (
	"fmt"
	"maps"
	"slices"

	"dynring/codec"
	"dynring/quorum"
)

// Map.Users is empty, or a version byte and then a msgpack map from name to storedUser.
const (
	formatVersion = 1
	// maxStoredSize keeps the map small, since every change of it goes to every node.
	maxStoredSize = 256 << 10
)

type storedUser struct {
	Hash   string      `msgpack:"hash"`
	Grants [][2]string `msgpack:"grants"` // right and scope, as users write them
}

type user struct {
	hash   passwordHash
	grants []Grant
}

// Names returns the users with a password that a value of Map.Users holds, sorted.
func Names(encoded []byte) ([]string, error) {
	users, err := decode(encoded)
	delete(users, AnonymousName)
	return slices.Sorted(maps.Keys(users)), err
}

// OnlyAdmin returns a value for Map.Users under which nobody else has any right.
func OnlyAdmin() ([]byte, error) { return encode(map[string]user{AnonymousName: {}}) }

func decode(encoded []byte) (map[string]user, error) {
	// Until told otherwise, those let in without a login find what a ZooKeeper would give them.
	users := map[string]user{AnonymousName: {grants: []Grant{{Admin, Znode("/").AsPrefix()}}}}
	if len(encoded) == 0 {
		return users, nil
	}
	if encoded[0] != formatVersion {
		return nil, quorum.Errorf(quorum.ErrUnavailable, "the users have format version %d, and this dynd reads only version %d", encoded[0], formatVersion)
	}
	var stored map[string]storedUser
	if err := codec.Unmarshal(encoded[1:], &stored); err != nil {
		return nil, fmt.Errorf("read the users: %w", err)
	}
	for name, s := range stored {
		u := user{hash: passwordHash(s.Hash)}
		for _, words := range s.Grants {
			grant, err := ParseGrant(words[0], words[1])
			if err != nil {
				return nil, quorum.Errorf(quorum.ErrUnavailable, "this dynd cannot read a right of user %s: %v", name, err)
			}
			u.grants = append(u.grants, grant)
		}
		users[name] = u
	}
	return users, nil
}

func encode(users map[string]user) ([]byte, error) {
	stored := make(map[string]storedUser, len(users))
	for name, u := range users {
		s := storedUser{Hash: string(u.hash)}
		for _, g := range u.grants {
			s.Grants = append(s.Grants, [2]string{g.Right.String(), g.On.String()})
		}
		stored[name] = s
	}
	encoded := append([]byte{formatVersion}, codec.Marshal(stored)...)
	if len(encoded) > maxStoredSize {
		return nil, quorum.Errorf(quorum.ErrInvalid, "users and rights would take more than %d KiB; remove some, or grant by prefix", maxStoredSize>>10)
	}
	return encoded, nil
}
