package table

import (
	"cmp"
	"slices"

	"dynring/ring"
	"dynring/topology"
)

// CheckMap returns an error unless the definitions of all tables in a map can be read.
func CheckMap(m *topology.Map) error {
	_, err := newSchema(m, nil)
	return err
}

// SpreadEmpty returns tablets with the bounds of those in space, spread evenly over the members of m.
func SpreadEmpty(m *topology.Map, space topology.Space) (tablets []topology.Tablet) {
	b, points := newBalance(m.Ring(), space.N), m.Ring().Tokens()
	for _, t := range space.Tablets {
		point := slices.MinFunc(points, func(x, y ring.Token) int { return cmp.Compare(b.load(x), b.load(y)) })
		b.add(point, 1)
		tablets = append(tablets, topology.Tablet{Start: t.Start, Point: point})
	}
	return tablets
}
