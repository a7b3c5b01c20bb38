package main

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"dynring/api/wire"
)

// parsedFlag is a flag of any type. The target's value at the start is its default.
type parsedFlag[T comparable] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
	format func(T) string
}

func (f parsedFlag[T]) Type() string { return f.kind }

func (f parsedFlag[T]) Set(text string) (err error) {
	*f.target, err = f.parse(text)
	return err
}

func (f parsedFlag[T]) String() string {
	var zero T
	if *f.target == zero {
		return ""
	}
	return f.format(*f.target)
}

// durationFlag demands a unit, and knows days.
func durationFlag(target *time.Duration) pflag.Value {
	return parsedFlag[time.Duration]{target, "DURATION", wire.ParseDuration, time.Duration.String}
}

// ttlFlag takes a duration or "none".
func ttlFlag(target *time.Duration) pflag.Value {
	return parsedFlag[time.Duration]{target, "DURATION", wire.ParseTTL, wire.FormatTTL}
}

// textFlag refuses an empty value, which is most often a shell variable that was never set.
func textFlag(target *string, kind string) pflag.Value {
	parse := func(text string) (string, error) {
		if text == "" {
			return "", errors.New("it is empty")
		}
		return text, nil
	}
	return parsedFlag[string]{target, kind, parse, func(text string) string { return text }}
}

func addReadQuorumFlag(flags *pflag.FlagSet, target *string) {
	flags.Var(textFlag(target, "R"), "r", "owners that must answer: a number, one, quorum or all")
}

func addWriteQuorumFlag(flags *pflag.FlagSet, target *string) {
	flags.Var(textFlag(target, "W"), "w", "owners that must sync: a number, one, quorum or all")
}

// addSloppyFlag leaves the target nil, the bucket's default, unless the flag is given.
func addSloppyFlag(flags *pflag.FlagSet, target **bool) {
	parse := func(text string) (*bool, error) {
		b, err := strconv.ParseBool(text)
		return &b, err
	}
	value := parsedFlag[*bool]{target, "bool", parse, func(b *bool) string { return strconv.FormatBool(*b) }}
	flags.VarPF(value, "sloppy", "", "go on with the nodes within reach when owners are down").NoOptDefVal = "true"
}
