// Package test holds tests of whole clusters, which run on the simulator in package sim.
package test
