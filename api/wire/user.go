package wire

// Permit gives a user a right, read, write or admin, on a scope such as bucket:carts.
type Permit struct {
	Right string `json:"right"`
	On    string `json:"on"`
}

// User is what is shown of a user. It never holds a password or its hash.
type User struct {
	Name    string   `json:"name"`
	Grants  []Permit `json:"grants"`
	Warning string   `json:"warning,omitempty"`
}

// UserList is the reply to GET /v1/users.
type UserList struct {
	Users []User `json:"users"`
}

// UserChange makes or changes a user. What it leaves out stays as it is.
type UserChange struct {
	Password *string  `json:"password,omitempty"`
	Revoke   []string `json:"revoke,omitempty"` // scopes
	Grant    []Permit `json:"grant,omitempty"`
}
