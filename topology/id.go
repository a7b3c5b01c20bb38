package topology

import "fmt"

// NodeID names one data folder. It is drawn at random when the folder is made, so an
// empty disk is a new node whatever its name. Zero is no node.
type NodeID uint64

func (id NodeID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// ClusterID is drawn at random when a cluster is founded. Zero is no cluster.
type ClusterID uint64

func (id ClusterID) String() string { return fmt.Sprintf("%016x", uint64(id)) }
