package tree

import (
	"crypto/sha1"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"
	"unique"

	"dynring/coordination/jute"
)

// Rights is a set of things that a grant allows.
type Rights int32

// Create and Delete concern a znode's children.
const (
	Read Rights = 1 << iota
	Write
	Create
	Delete
	Admin
	AllRights = Read | Write | Create | Delete | Admin
)

// maxACLBytes bounds an ACL as stored. A grant to "auth" becomes one for each login, so
// without a bound a small request could make a large ACL.
const maxACLBytes = 64 << 10

// Grant gives rights to those whom ID names in Scheme: world, digest, ip or auth.
type Grant struct {
	Rights     Rights
	Scheme, ID string
}

// AppendGrants appends ZooKeeper's encoding of an ACL.
func AppendGrants(b []byte, grants []Grant) []byte {
	b = jute.AppendCount(b, len(grants))
	for _, g := range grants {
		b = jute.AppendString(jute.AppendString(jute.AppendInt(b, g.Rights), g.Scheme), g.ID)
	}
	return b
}

func readGrants(r *jute.Reader) []Grant {
	var grants []Grant
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		grants = append(grants, Grant{Rights(r.Int()), r.Text(), r.Text()})
	}
	return grants
}

// ACL is a valid list of grants. Equal lists share their memory.
type ACL struct {
	encoded unique.Handle[string]
	// anyone repeats what the list grants to all, so that most checks decode nothing.
	anyone Rights
}

func newACL(grants []Grant) ACL {
	acl := ACL{encoded: unique.Make(string(AppendGrants(nil, grants)))}
	for _, g := range grants {
		if g.Scheme == "world" {
			acl.anyone |= g.Rights
		}
	}
	return acl
}

func worldACL(rights Rights) ACL { return newACL([]Grant{{rights, "world", "anyone"}}) }

// Grants returns the list.
func (a ACL) Grants() []Grant {
	r := jute.NewReader([]byte(a.encoded.Value()))
	return readGrants(&r)
}

// Allows reports whether the caller has at least one of the rights.
func (a ACL) Allows(c *Caller, rights Rights) bool {
	return a.anyone&rights != 0 ||
		slices.ContainsFunc(a.Grants(), func(g Grant) bool { return g.Rights&rights != 0 && c.matches(g) })
}

// ShownTo returns the list with the password hashes hidden, unless the caller may change it.
func (a ACL) ShownTo(c *Caller) []Grant {
	grants := a.Grants()
	if a.Allows(c, Admin) {
		return grants
	}
	for i, g := range grants {
		if g.Scheme == "digest" {
			user, _, _ := strings.Cut(g.ID, ":")
			grants[i].ID = user + ":x"
		}
	}
	return grants
}

// Caller is what a connection has shown about itself.
type Caller struct {
	IP      netip.Addr
	Digests []string // from Digest or UserID
}

// Digest turns "user:password" into the id that stands for it in an ACL.
func Digest(credentials string) string {
	user, _, _ := strings.Cut(credentials, ":")
	sum := sha1.Sum([]byte(credentials))
	return user + ":" + base64.StdEncoding.EncodeToString(sum[:])
}

// UserID stands in place of the Digest of a user whose password the node has checked. It
// matches every digest grant with that user's name. So the log, which holds the Caller of
// each write, needs no hash of the password, and ACLs outlast a change of it.
func UserID(name string) string { return name + ":user" }

// Append appends the encoding that ReadCaller reads.
func (c *Caller) Append(b []byte) []byte {
	return jute.AppendStrings(jute.AppendBuffer(b, c.IP.AsSlice()), c.Digests)
}

// ReadCaller reads what Caller.Append wrote.
func ReadCaller(r *jute.Reader) Caller {
	ip, _ := netip.AddrFromSlice(r.Buffer())
	return Caller{ip, r.Strings()}
}

func (c *Caller) matches(g Grant) bool {
	switch g.Scheme {
	case "digest":
		name, _, _ := strings.Cut(g.ID, ":")
		return slices.Contains(c.Digests, g.ID) || slices.Contains(c.Digests, UserID(name))
	case "ip":
		return network(g.ID).Contains(c.IP)
	default:
		return g.Scheme == "world"
	}
}

// network reads "address" or "address/bits". The result is not valid if id is neither.
func network(id string) netip.Prefix {
	if addr, err := netip.ParseAddr(id); err == nil {
		return netip.PrefixFrom(addr, addr.BitLen())
	}
	prefix, _ := netip.ParsePrefix(id)
	return prefix
}

func (g Grant) valid() bool {
	switch g.Scheme {
	case "world":
		return g.ID == "anyone"
	case "digest":
		_, hash, _ := strings.Cut(g.ID, ":")
		return hash != "" && !strings.Contains(hash, ":")
	case "ip":
		return network(g.ID).IsValid()
	default:
		return false
	}
}

// resolve checks the grants that a client asks for, drops repeated ones, and puts the
// caller's logins in the place of "auth".
func (c *Caller) resolve(asked []Grant) (ACL, Code) {
	var grants []Grant
	seen, size := map[Grant]bool{}, 0
	add := func(g Grant) {
		if !seen[g] {
			seen[g], grants, size = true, append(grants, g), size+12+len(g.Scheme)+len(g.ID)
		}
	}
	for _, g := range asked {
		switch {
		case g.Scheme == "auth" && len(c.Digests) > 0:
			for _, id := range c.Digests {
				add(Grant{g.Rights, "digest", id})
			}
		case g.valid():
			add(g)
		default:
			return ACL{}, InvalidACL
		}
		if size > maxACLBytes {
			return ACL{}, InvalidACL
		}
	}
	if len(grants) == 0 {
		return ACL{}, InvalidACL
	}
	return newACL(grants), OK
}
