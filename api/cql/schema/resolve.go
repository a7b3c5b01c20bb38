package schema

import (
	"maps"
	"slices"

	"dynring/api/cql/fault"
	"dynring/api/cql/syntax"
	"dynring/api/cql/types"
)

// maxTypeParts bounds a type with all the types that it names written out, as the protocol
// sends it. A few lines of CQL could otherwise define one of any size.
const maxTypeParts = 4096

// resolver turns one type as written into its meaning.
type resolver struct {
	keyspace string
	named    func(name string) (*types.Type, error) // nil, nil if there is none
	parts    int
}

func (k *Keyspace) resolver() *resolver {
	return &resolver{keyspace: k.Name, named: func(name string) (*types.Type, error) { return k.Type(name), nil }}
}

// Resolve returns the meaning of a type in this keyspace.
func (k *Keyspace) Resolve(t *syntax.Type) (*types.Type, error) {
	return k.resolver().resolve(t, false, 1)
}

func (r *resolver) parse(text string) (*types.Type, error) {
	t, err := syntax.ParseType(text)
	if err != nil {
		return nil, err
	}
	return r.resolve(t, false, 1)
}

// count counts a type that stands at some depth, and all within it.
func (r *resolver) count(elems []*types.Type, depth int) error {
	// Each level may take a second one when it is spelled, for its frozen<>.
	if r.parts++; r.parts > maxTypeParts || 2*depth > syntax.MaxDepth {
		return fault.Invalidf("a type, with those it names written out, can have at most %d parts on %d levels", maxTypeParts, syntax.MaxDepth/2)
	}
	for _, elem := range elems {
		if err := r.count(elem.Elems, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (r *resolver) resolve(written *syntax.Type, frozen bool, depth int) (*types.Type, error) {
	name := written.Name.Name
	if len(written.Args) == 0 {
		t, err := r.resolveName(written)
		if err != nil {
			return nil, err
		}
		if err := r.count(t.Elems, depth); err != nil || !frozen {
			return t, err
		}
		return t.Freeze(), nil
	}
	if name == "frozen" {
		t, err := r.resolve(written.Args[0], true, depth)
		if err == nil && len(t.Elems) == 0 {
			return nil, fault.Errorf(fault.Syntax, "%s cannot be frozen: only collections, tuples and user-defined types can", t)
		}
		return t, err
	}
	if err := r.count(nil, depth); err != nil {
		return nil, err
	}
	t := &types.Type{Kind: genericKinds[name], Frozen: frozen || name == "tuple"}
	for _, arg := range written.Args {
		elem, err := r.resolve(arg, t.Frozen, depth+1)
		if err != nil {
			return nil, err
		}
		if elem.MultiCell() {
			return nil, fault.Invalidf("%s must be frozen inside a collection: write frozen<%s>", elem, elem)
		}
		t.Elems = append(t.Elems, elem)
	}
	if (t.Kind == types.KindSet || t.Kind == types.KindMap) && t.Elems[0] == types.Duration {
		return nil, fault.Invalidf("durations have no order, so %s is not possible", t)
	}
	return t, nil
}

var genericKinds = map[string]types.Kind{"list": types.KindList, "set": types.KindSet, "map": types.KindMap, "tuple": types.KindTuple}

func (r *resolver) resolveName(written *syntax.Type) (*types.Type, error) {
	name := written.Name
	if !written.Quoted && name.Keyspace == "" {
		if name.Name == "counter" {
			return nil, fault.Unsupported("counters")
		}
		if t := types.Scalar(name.Name); t != nil {
			return t, nil
		}
	}
	if name.Keyspace != "" && name.Keyspace != r.keyspace {
		return nil, fault.Invalidf("type %s.%s cannot be used in keyspace %s; define it there too", name.Keyspace, name.Name, r.keyspace)
	}
	t, err := r.named(name.Name)
	if err == nil && t == nil {
		err = noType(r.keyspace, name.Name)
	}
	return t, err
}

func noType(keyspace, name string) error {
	return fault.Invalidf("type %s does not exist in keyspace %s", name, keyspace)
}

// loadTypes returns a keyspace's types by name. They may refer to each other in any order.
func loadTypes(keyspace string, stored map[string][]storedField) (all []*types.Type, err error) {
	loaded := map[string]*types.Type{} // nil while it is being loaded
	var load func(name string) (*types.Type, error)
	load = func(name string) (*types.Type, error) {
		if t, begun := loaded[name]; begun && t == nil {
			return nil, fault.Invalidf("type %s would contain itself", name)
		} else if begun || stored[name] == nil {
			return t, nil
		}
		loaded[name] = nil
		t := &types.Type{Kind: types.KindUDT, Keyspace: keyspace, Name: name}
		r := resolver{keyspace: keyspace, named: load}
		for _, field := range stored[name] {
			elem, err := r.parse(field.Type)
			if err != nil {
				return nil, err
			}
			t.Fields, t.Elems = append(t.Fields, field.Name), append(t.Elems, elem)
		}
		loaded[name] = t
		return t, nil
	}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		t, err := load(name)
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	return all, nil
}
