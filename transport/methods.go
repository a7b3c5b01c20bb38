package transport

// Method names a kind of call. The numbers are on the wire: add at the end.
type Method uint8

// The calls between nodes.
const (
	methodReply Method = iota
	methodFailure
	methodGoodbye
	MethodRead
	MethodWrite
	MethodMint
	MethodScan
	MethodSpaces
	MethodMap
	MethodReport
	MethodClock
	MethodStep
	MethodTablets
	MethodTraffic
	MethodUnseat
)

// Service names what a connection is for. The numbers are on the wire: add at the end.
type Service uint8

// The kinds of connection between nodes.
const (
	serviceCalls Service = iota
	ServiceJoin          // the only one open to a node that is in no cluster yet
	ServiceZAB
	ServiceRepair
)
