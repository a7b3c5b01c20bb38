package setup

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
)

// Host is one machine.
type Host struct {
	Name    string
	Aliases []string // more names and addresses for its certificate
	Zone    string   // "" leaves it to dynd
}

var (
	hostName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`)
	zoneName = regexp.MustCompile(`^[\pL\pN_.-]+$`)
)

// LooksLikeHost reports whether a word is more likely a HOST[=ALIAS...] than a folder's name.
func LooksLikeHost(word string) bool {
	_, err := ParseHosts([]string{word}, nil)
	return err == nil && strings.ContainsAny(word, ".:=")
}

// ParseHosts reads arguments of the form HOST[=ALIAS...], and either no zones or one for each.
func ParseHosts(args, zones []string) ([]Host, error) {
	if len(zones) > 0 && len(zones) != len(args) {
		return nil, fmt.Errorf("--zones names %d zones for %d hosts; give one for each", len(zones), len(args))
	}
	var hosts []Host
	for i, arg := range args {
		names := strings.Split(strings.ToLower(arg), "=")
		for _, name := range names {
			if ip := net.ParseIP(name); ip.IsUnspecified() || ip == nil && !hostName.MatchString(name) {
				return nil, fmt.Errorf("%q is not a host name or IP address; separate hosts with spaces, and give no port", name)
			}
		}
		host := Host{Name: names[0], Aliases: names[1:]}
		if slices.ContainsFunc(hosts, func(h Host) bool { return h.Name == host.Name }) {
			return nil, fmt.Errorf("%s is named twice", host.Name)
		}
		if len(zones) > 0 {
			if host.Zone = strings.TrimSpace(zones[i]); !zoneName.MatchString(host.Zone) {
				return nil, fmt.Errorf("--zones: %q is not a name of letters, digits and _ . -", host.Zone)
			}
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}
