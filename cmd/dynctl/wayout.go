package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"

	"github.com/spf13/pflag"

	"dynring/client"
)

// wayOut says which flag mends a failure to reach a node, if one might.
func wayOut(err error) string {
	if advice := tlsMistake(err); advice != "" || !errors.Is(err, client.ErrUnreachable) {
		return advice
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return `Is a node running there? --addr names others, and "dynd dev" starts a cluster on this machine.`
	}
	return "Is that a node's HTTP port (7070 by default), and is the node well? --addr names others."
}

// tlsMistake gives the way out of a disagreement about TLS, which no waiting will mend.
func tlsMistake(err error) string {
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case refused && refusal.Code == "" && strings.Contains(refusal.Message, "HTTP request to an HTTPS server"):
		return "The node uses TLS. Give --ca (or DYNRING_CA) the ca.pem that dynctl setup wrote."
	case errors.As(err, new(tls.RecordHeaderError)):
		return "That port does not use TLS. Leave out --ca, DYNRING_CA and https://."
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "Give --ca (or DYNRING_CA) the authority of this cluster's certificates, such as the ca.pem that dynctl setup wrote."
	case errors.As(err, new(x509.HostnameError)):
		return "Give --addr a name that the certificate has, or add this one with dynctl setup DIR HOST=ALIAS."
	}
	return ""
}

// usageAdvice adds to the error in a command line what a person most likely meant.
func usageAdvice(err error) string {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		switch {
		case unknown.GetSpecifiedShortnames() != "":
			return " (flags take two dashes; put -- before a value that starts with one)"
		case unknown.GetSpecifiedName() == "password":
			return " (others could read it there; use --password-file or DYNRING_PASSWORD)"
		}
	}
	return ""
}
