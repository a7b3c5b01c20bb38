package schema

import (
	"cmp"
	"strconv"
	"strings"

	"dynring/api/cql/syntax"
	"dynring/topology"
)

const strategyPackage = "org.apache.cassandra.locator."

func (k *storedKeyspace) set(properties []syntax.Property, datacenter string) (err error) {
	for _, p := range properties {
		switch p.Name {
		case "durable_writes":
			err = setBool(&k.DurableWrites, p)
		case "replication":
			err = k.setReplication(p, datacenter)
		default:
			err = unknownProperty(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setReplication stores the class in full and, as drivers take every other key of a
// NetworkTopologyStrategy for a datacenter, the factor under that name.
func (k *storedKeyspace) setReplication(p syntax.Property, datacenter string) error {
	if p.Map == nil {
		return wrongForm(p, "a map")
	}
	class, key := strings.TrimPrefix(p.Map["class"], strategyPackage), "replication_factor"
	if class == "NetworkTopologyStrategy" {
		key = datacenter
	} else if class != "SimpleStrategy" {
		return badOption("the 'class' of replication must be 'NetworkTopologyStrategy' or 'SimpleStrategy', not '%s'", class)
	}
	for name := range p.Map {
		if name != "class" && name != "replication_factor" && name != key {
			return badOption("'%s' is no option of %s here: give 'replication_factor'. The cluster is one datacenter, '%s'", name, class, datacenter)
		}
	}
	factor := cmp.Or(p.Map[key], p.Map["replication_factor"], strconv.Itoa(max(replicas(k.Replication), 1)))
	n, err := strconv.Atoi(factor)
	if err != nil || n < 1 || n > topology.MaxN {
		return badOption("the replication factor must be from 1 to %d, not %s", topology.MaxN, factor)
	}
	k.Replication = map[string]string{"class": strategyPackage + class, key: strconv.Itoa(n)}
	return nil
}

func replicas(replication map[string]string) (n int) {
	for key, factor := range replication {
		if key != "class" {
			n, _ = strconv.Atoi(factor) // setReplication wrote it
		}
	}
	return n
}
