package planted

// What each checker says of a violation.
const (
	notLinearizable = `(registers|entries|leases) broke its promise: \w+ is not linearizable`
	setLacks        = `set broke its promise: adding \d+ to \w+ was done`
	rowIsBehind     = `broke its promise: a (read|scan) that ended`
	scanIsBehind    = `a scan that ended`
	listingIsWrong  = `the live keys are`
	twoHolders      = `had two holders`
	tokenTwice      = `was granted twice`
	replicasDiffer  = `replicas differ|keeps ".*", which is dropped or belongs`
)

// bugs each replace the one place in a file that reads old. They run under the faults and the
// workloads that show them soonest.
var bugs = []bug{
	{
		name: "acknowledge-before-sync", file: "storage/commit.go",
		old: "b.waiters = append(b.waiters, done)", new: "go done(nil)",
		faults: "power-cut,slow-disk", workloads: "registers", caught: notLinearizable,
	},
	{
		name: "count-hint-toward-w", file: "quorum/write.go",
		old: "d.hints.keep(d.lease, id, d.records)", new: "d.hints.keep(d.lease, id, d.records); err = nil",
		faults: "fail-disk,crash", workloads: "set", caught: setLacks,
	},
	{
		name: "purge-early", file: "quorum/replica.go",
		old: "records[i].State, m.Horizon)", new: "records[i].State, record.Never)",
		faults: "crash,partition", workloads: "hashed", caught: rowIsBehind,
	},
	{
		name: "skip-epoch-fence", file: "quorum/calls.go",
		old: "case epoch == lease.Map.Epoch:", new: "case epoch <= lease.Map.Epoch:",
		faults: "join-with-laggard", workloads: "hashed", caught: replicasDiffer,
	},
	{
		name: "reuse-actor", file: "kv/mint.go",
		old: " || generation != m.generation", new: "",
		faults: "fail-disk", workloads: "set", caught: setLacks,
	},
	{
		name: "answer-before-read-repair", file: "quorum/read.go",
		old: "current != voters(answers) {", new: "current == 0 {",
		faults: "slow-disk,fail-disk", workloads: "registers", caught: notLinearizable,
	},
	{
		name: "store-part-of-change", file: "quorum/replica.go",
		old: "e.mergeLocal(c.Lease, keysOf(records), records, done)", new: "e.mergeLocal(c.Lease, keysOf(records[:1]), records, done)",
		faults: "crash", workloads: "hashed", caught: rowIsBehind,
	},
	{
		name: "last-arrival-wins", file: "table/merge.go",
		old: "compareFields(b[0], a[0]) < 0", new: "bytes.Compare(b[0].Name, a[0].Name) <= 0",
		faults: "congest", workloads: "hashed", caught: rowIsBehind,
	},
	{
		name: "end-scan-at-tablet", file: "quorum/scan.go",
		old: "if page.Next == nil {", new: "if page.Next == nil && !r.m.Space(s.Space).Ordered() {",
		faults: "crash", workloads: "ordered", caught: scanIsBehind,
	},
	{
		name: "end-listing-at-range", file: "quorum/scan.go",
		old: "if page.Next == nil {", new: "if page.Next == nil && !s.Summaries {",
		faults: "crash", workloads: "registers", caught: listingIsWrong,
	},
	{
		name: "compare-replicas-by-size", file: "antientropy/source.go",
		old: "theirs[i].sum == ours[i].sum", new: "theirs[i].weight == ours[i].weight",
		faults: "crash,fill-disk", workloads: "hashed", caught: replicasDiffer,
	},
	{
		name: "read-without-barrier", file: "coordination/latest.go",
		old: "s.Barrier(ctx); err != nil {\n\t\treturn err", new: "ctx.Err(); err != nil {\n\t\treturn err",
		faults: "partition,congest", workloads: "entries", caught: notLinearizable,
	},
	{
		name: "commit-without-quorum", file: "coordination/zab/protocol/broadcast.go",
		old: "agreed(m, m.disk.durable, func(p *learner) Zxid { return p.acked })", new: "m.disk.durable",
		faults: "partition,crash", workloads: "leases", caught: notLinearizable,
	},
	{
		name: "ignore-lease-of-write", file: "coordination/config/write.go",
		old: `if c.Lease != "" {`, new: "if false {",
		faults: "congest", workloads: "leases", caught: notLinearizable,
	},
	{
		name: "expire-lease-early", file: "coordination/lock/table.go",
		old: "c.renewal, c.life, c.age = t.Zxid(), life, 0", new: "c.renewal, c.life, c.age = t.Zxid(), life/2, 0",
		faults: "partition", workloads: "locks", caught: twoHolders,
	},
	{
		name: "hand-token-on", file: "coordination/lock/table.go",
		old: "next.token, next.since = NextToken(t.Txn),", new: "next.token, next.since = claimOf(t.Get(path)).token,",
		faults: "crash", workloads: "locks", caught: tokenTwice,
	},
}
