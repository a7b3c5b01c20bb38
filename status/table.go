package status

// Table is a table at a glance.
type Table struct {
	Name string `json:"name"`
	Kind string `json:"kind"` // ordered, hashed or cql
	N    int    `json:"n"`
}
