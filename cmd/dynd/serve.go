package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"syscall"
	"time"

	"dynring/node"
)

// drainLimit ends a drain before Kubernetes, which allows 30 s, would kill the process.
const drainLimit = 25 * time.Second

// serve runs a node until ctx ends or the node fails.
func serve(ctx context.Context, s *settings, stderr io.Writer) error {
	log := s.logger(stderr)
	if names := s.unknownVariables(); len(names) > 0 {
		log.Warn("ignoring variables that name no setting", "variables", names)
	}
	go limitMemory(ctx, s.node.Memory)
	for {
		failure, err := runNode(ctx, s.node, log)
		// A node whose disk is outdated rebuilds it at its next start.
		if !errors.Is(failure, node.ErrOutdated) || err != nil || ctx.Err() != nil {
			return errors.Join(failure, err)
		}
		log.Warn("starting again", "reason", failure)
	}
}

// runNode returns why the node could not go on, if so, apart from an error in starting or stopping it.
func runNode(ctx context.Context, config node.Config, log *slog.Logger) (failure, err error) {
	env := node.SystemEnv(log)
	if env.Network, err = seenFromOutside(ctx, env.Network, config, log); err != nil {
		return nil, err
	}
	n, err := node.Start(config, env)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%w; stop what runs there, or choose another --listen or port", err)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fmt.Errorf("%w; --listen must be an address of this machine, or 0.0.0.0", err)
	case err != nil:
		return nil, err
	}
	select {
	case <-ctx.Done():
	case failure = <-n.Failed():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainLimit)
	defer cancel()
	return failure, n.Stop(drain)
}

func (s *settings) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: s.logLevel}
	if s.logJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}
