package table_test

import (
	"fmt"
	"strings"
	"testing"

	"dynring/quorum"
	"dynring/table"
)

// These measure one node's own work, in memory. The suite "tables" in bench measures a cluster.

func BenchmarkGet(b *testing.B) {
	f := newFixture(b, false, table.Family{Name: "f"})
	f.write("row", set("f", "q", strings.Repeat("v", 1000), 1))
	for row, qualifier := []byte("row"), []byte("q"); b.Loop(); {
		if fields, err := f.Get(b.Context(), f.table, row, "f", qualifier, quorum.Default); len(fields) != 1 {
			b.Fatal(fields, err)
		}
	}
}

func BenchmarkWriteTenFields(b *testing.B) {
	f := newFixture(b, false, table.Family{Name: "f"})
	var ops []table.Op
	for i := range 10 {
		ops = append(ops, table.Op{Family: "f", Field: fmt.Append(nil, i), Value: make([]byte, 100), Timestamp: table.Now})
	}
	for b.Loop() {
		f.write("row", ops...)
	}
}

func BenchmarkPageOfAThousandRows(b *testing.B) {
	f := newFixture(b, true, table.Family{Name: "f"})
	for i := range 2000 {
		f.write(fmt.Sprint(i), set("f", "q", strings.Repeat("v", 100), 1))
	}
	for b.Loop() {
		if page, err := f.Read(b.Context(), table.Query{Table: f.table}); len(page.Rows) != 1000 {
			b.Fatal(err)
		}
	}
}

func BenchmarkOneMoreRangeDelete(b *testing.B) {
	f := newFixture(b, true, table.Family{Name: "f"})
	deletion := func(i int) table.Op {
		return table.Op{Kind: table.DeleteRange, Family: "f", Qualifier: fmt.Append(nil, i, "a"), End: fmt.Append(nil, i, "b"), Timestamp: table.Now}
	}
	var ops []table.Op
	for i := range table.MaxOps {
		ops = append(ops, deletion(i))
	}
	f.write("row", ops...)
	for b.Loop() {
		f.write("row", deletion(0))
	}
}
