package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
)

// confirm fails unless --yes was given or the user answers yes.
func (a *app) confirm(ctx context.Context, question string, yes bool) error {
	if yes {
		return nil
	}
	fmt.Fprint(a.stderr, question, " [y/N] ")
	answer := make(chan string, 1)
	go func() { // a read cannot be cancelled, and Ctrl-C must not wait for it
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
	case word := <-answer:
		if word == "y" || word == "yes" {
			return nil
		}
	}
	return errors.New("nothing was changed; answer yes, or give --yes")
}
