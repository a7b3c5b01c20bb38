package syntax

import (
	"slices"

	"dynring/api/cql/fault"
)

const rolesFeature = "roles and permissions in CQL"

// missingTargets names what CREATE, ALTER or DROP is about, by the word that follows.
var missingTargets = map[string]string{
	"index": "secondary indexes", "custom": "secondary indexes", "materialized": "materialized views",
	"function": "user-defined functions", "or": "user-defined functions", "aggregate": "user-defined aggregates",
	"trigger": "triggers", "role": rolesFeature, "user": rolesFeature,
}

// definition reads from the target to its name, which is all there is to a DROP.
func (p *parser) definition(op Operation) *Definition {
	d := &Definition{Operation: op}
	switch {
	case p.accept("keyspace"), p.accept("schema"):
		d.Target = TargetKeyspace
	case p.accept("table"), p.accept("columnfamily"):
		d.Target = TargetTable
	case p.accept("type"):
		d.Target = TargetType
	case p.token.kind == wordToken && missingTargets[p.token.text] != "":
		p.unsupported(missingTargets[p.token.text])
	default:
		p.expected("KEYSPACE, TABLE or TYPE")
	}
	if op == Create {
		d.Lenient = p.accept("if", "not", "exists")
	} else {
		d.Lenient = p.accept("if", "exists")
	}
	if d.Target == TargetKeyspace {
		d.Name.Keyspace = p.name()
		return d
	}
	if d.Target == TargetType && p.token.kind == wordToken && scalarTypes[p.token.text] && !p.peek().is(".") {
		p.fail("%s is a built-in type; choose another name", p.token.text)
	}
	d.Name = p.qualifiedName()
	return d
}

func (p *parser) create() *Definition {
	d := p.definition(Create)
	if d.Target == TargetKeyspace {
		p.expect("with")
		p.properties(d)
		return d
	}
	p.expect("(")
	p.member(d)
	for p.accept(",") {
		if !p.is(",") && !p.is(")") {
			p.member(d)
		}
	}
	p.expect(")")
	if d.Target == TargetTable && p.accept("with") {
		p.properties(d)
	}
	return d
}

// member reads one item between the parentheses of CREATE TABLE or CREATE TYPE.
func (p *parser) member(d *Definition) {
	isTable := d.Target == TargetTable
	if isTable && p.accept("primary", "key", "(") {
		var key PrimaryKey
		if p.is("(") {
			key.Partition = p.nameList()
		} else {
			key.Partition = []string{p.name()}
		}
		for p.accept(",") {
			key.Clustering = append(key.Clustering, p.name())
		}
		p.expect(")")
		d.PrimaryKeys = append(d.PrimaryKeys, key)
		return
	}
	c := p.column(d)
	d.Columns = append(d.Columns, c)
	if isTable && p.accept("primary", "key") {
		d.PrimaryKeys = append(d.PrimaryKeys, PrimaryKey{Partition: []string{c.Name}})
	}
}

func (p *parser) column(d *Definition) Column {
	c := Column{Name: p.name(), Type: p.typ()}
	c.Static = d.Target == TargetTable && p.accept("static")
	if p.is("masked") {
		p.unsupported("data masking")
	}
	return c
}

func (p *parser) alter() *Definition {
	d := p.definition(AlterWith)
	hasColumns := d.Target != TargetKeyspace
	switch {
	case d.Target != TargetType && p.accept("with"):
		p.properties(d)
	case hasColumns && p.accept("add"):
		d.Operation, d.LenientColumns = AlterAdd, p.accept("if", "not", "exists")
		d.Columns = p.oneOrSeveral(d, func() Column { return p.column(d) })
	case d.Target == TargetTable && p.accept("drop"):
		d.Operation, d.LenientColumns = AlterDrop, p.accept("if", "exists")
		if p.is("compact") && p.peek().is("storage") {
			p.unsupported("COMPACT STORAGE")
		}
		d.Columns = p.oneOrSeveral(d, func() Column { return Column{Name: p.name()} })
		if p.accept("using", "timestamp") {
			d.DropTime = p.integer()
		}
	case hasColumns && p.accept("rename"):
		d.Operation, d.LenientColumns = AlterRename, p.accept("if", "exists")
		d.Columns = separated(p, "and", func() Column {
			from := p.name()
			p.expect("to")
			return Column{Name: from, NewName: p.name()}
		})
	case hasColumns && p.is("alter"):
		p.stop(fault.Invalidf("the type of a column or field cannot be changed; add another"))
	default:
		p.expected("WITH, ADD, DROP or RENAME")
	}
	return d
}

func (p *parser) oneOrSeveral(d *Definition, item func() Column) []Column {
	if d.Target != TargetTable || !p.accept("(") {
		return []Column{item()}
	}
	columns := separated(p, ",", item)
	p.expect(")")
	return columns
}

// maxProperties is well above the number of properties there are.
const maxProperties = 100

func (p *parser) properties(d *Definition) {
	newTable := d.Operation == Create && d.Target == TargetTable
	for more := true; more; more = p.accept("and") {
		switch {
		case newTable && p.accept("clustering", "order", "by", "("):
			d.Order = append(d.Order, separated(p, ",", p.direction)...)
			p.expect(")")
		case newTable && p.accept("compact", "storage"):
			p.unsupported("COMPACT STORAGE")
		case slices.ContainsFunc(d.Properties, func(given Property) bool { return given.Name == p.token.text }):
			p.fail("the property %s is given twice", p.token.text)
		case len(d.Properties) == maxProperties:
			p.fail("there are more than %d properties", maxProperties)
		default:
			d.Properties = append(d.Properties, p.property())
		}
	}
}

// direction reads an ordering whose ASC or DESC cannot be left out.
func (p *parser) direction() Ordering {
	o := Ordering{Column: p.name()}
	if o.Descending = p.accept("desc"); !o.Descending && !p.accept("asc") {
		p.expected("ASC or DESC")
	}
	return o
}

func (p *parser) property() Property {
	property := Property{Name: p.name()}
	p.expect("=")
	if !p.accept("{") {
		property.Value = p.propertyValue()
		return property
	}
	property.Map = map[string]string{}
	until(p, "}", func() string {
		key := p.propertyValue()
		p.expect(":")
		property.Map[key] = p.propertyValue()
		return key
	})
	return property
}

func (p *parser) propertyValue() string {
	if !p.is("null") {
		if c := p.constant(); c != nil {
			return c.Text
		}
	}
	p.expected("a constant")
	return ""
}
