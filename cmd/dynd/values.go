package main

import (
	"errors"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"
)

// wholeValue is a decimal number. pflag's own would read 07070 as octal.
type wholeValue int

func whole(p *int) pflag.Value { return (*wholeValue)(p) }

func (w *wholeValue) Type() string   { return "int" }
func (w *wholeValue) String() string { return strconv.Itoa(int(*w)) }

func (w *wholeValue) Set(text string) error {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return errors.New("want a whole number, 0 or more")
	}
	*w = wholeValue(n)
	return nil
}

// ipValue is an IP address.
type ipValue struct{ *netip.Addr }

func (ipValue) Type() string { return "IP" }

func (v ipValue) Set(text string) (err error) {
	if *v.Addr, err = netip.ParseAddr(text); err != nil {
		return errors.New("want an IP address without a port, such as 127.0.0.1 or 0.0.0.0; a host name goes in --advertise, a port in --http-port")
	}
	return nil
}

// sizeValue is a number of bytes, written with a unit.
type sizeValue int64

func size(p *int64) pflag.Value { return (*sizeValue)(p) }

func (s *sizeValue) Type() string { return "size" }

// String is exact, because "dynd dev" hands it to its nodes.
func (s *sizeValue) String() string {
	n, units := int64(*s), []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for n != 0 && n%1024 == 0 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return strconv.FormatInt(n, 10) + units[0]
}

func (s *sizeValue) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	lacksUnit := n != 0 && strings.Trim(text, "0123456789. ") == ""
	// The parser drops commas, so it would read 1,5GiB as 15GiB.
	if err != nil || lacksUnit || strings.Contains(text, ",") || n > math.MaxInt64 {
		return errors.New("want a size with a unit, such as 512MiB or 1.5GiB")
	}
	*s = sizeValue(n)
	return nil
}
