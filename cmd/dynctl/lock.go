package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dynring/client"
	"dynring/cmd/dynctl/job"
)

// The statuses of lock beside its command's: sysexits' "try again later", and a shell's two.
const (
	exitHeld          = 75
	exitNotExecutable = 126
	exitNoCommand     = 127
)

const (
	leaseVariable = "DYNRING_LEASE"
	watchdogName  = "lock-watchdog"
	longestGrace  = 10 * time.Second
)

type lockCommand struct {
	*app
	options     client.LockOptions
	holdAtLeast time.Duration
}

func newLockCommand(a *app) *cobra.Command {
	l := &lockCommand{app: a, options: client.LockOptions{TTL: 10 * time.Second}}
	cmd := &cobra.Command{
		Use:   "lock NAME [flags] -- COMMAND...",
		Short: "Run a command while holding a lock",
		Long: `Run a command while holding a lock, and exit with its status, or with 75 if the lock is held.

The command gets DYNRING_FENCING_TOKEN, and DYNRING_LEASE, which "config set" and "config delete"
honour. If the lease cannot be renewed, the command's process group gets SIGTERM and then
SIGKILL before the lease can lapse, and the status is 1. So does whatever the command leaves
running, before the lock is released.`,
		Example: `  dynctl lock migrate --wait 5m -- ./migrate.sh
  dynctl lock nightly --hold-at-least 10m -- ./report.sh   # in every host's crontab`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give the lock's name, then --, then the command")
			}
			return nil
		},
		RunE: a.run(l.run),
	}
	cmd.Flags().Var(durationFlag(&l.options.TTL), "ttl", "how long the lock outlives this process if that dies: 1s to 24h")
	cmd.Flags().Var(durationFlag(&l.options.Wait), "wait", "how long to queue if the lock is held")
	cmd.Flags().Var(durationFlag(&l.holdAtLeast), "hold-at-least", "if the command ends sooner, leave the lock held until this long after it began")
	cmd.Flags().Var(textFlag(&l.options.Owner, "TEXT"), "owner", "the holder as others see it (default HOST:PID)")
	return cmd
}

func (l *lockCommand) run(ctx context.Context, c *client.Client, args []string) error {
	if l.options.TTL < time.Second || max(l.options.TTL, l.holdAtLeast) > 24*time.Hour {
		return misuse("--ttl must be from 1s to 24h, and --hold-at-least no more than 24h")
	}
	if _, err := exec.LookPath(args[1]); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{exitNoCommand, err}
	} else if err != nil {
		return exitError{exitNotExecutable, err}
	}
	if l.options.Owner == "" {
		host, _ := os.Hostname() // The owner is only a label.
		l.options.Owner = fmt.Sprintf("%s:%d", host, os.Getpid())
	}
	held, err := c.Hold(ctx, args[0], l.options)
	switch {
	case errors.Is(err, client.ErrConflict):
		return exitError{exitHeld, fmt.Errorf("%s: %w", printable(args[0]), err)}
	case err != nil && ctx.Err() != nil:
		return errors.New("interrupted before the command began")
	case err != nil:
		return err
	}

	began := time.Now()
	status, err := l.supervise(ctx, held, args[1:])
	if errors.Is(err, job.ErrEnded) {
		cause := context.Cause(held.Context())
		if cause == nil {
			cause = client.ErrLockLost
		}
		// Not wrapped: whatever became of the last renewal, this outcome is known.
		return errors.New(err.Error() + ", because " + cause.Error())
	}
	remaining := l.holdAtLeast - time.Since(began)
	if err != nil {
		remaining = 0
	}
	if err := held.ReleaseAfter(context.WithoutCancel(ctx), remaining); errors.Is(err, client.ErrConflict) {
		l.warn("the lock was broken or lapsed before it could be released")
	} else if err != nil {
		l.warn("the lock could not be released, and lapses by itself: " + err.Error())
	}
	if err == nil && status != 0 {
		return exitError{status: status}
	}
	return err
}

// supervise runs the command. The holder gives up with a quarter of the TTL left, which leaves
// the command some grace, and SIGKILL a tenth of the TTL to act.
func (l *lockCommand) supervise(ctx context.Context, held *client.Held, args []string) (int, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	lease := held.Lease()
	command := exec.Command(args[0], args[1:]...)
	command.Env = append(os.Environ(), "DYNRING_FENCING_TOKEN="+strconv.FormatUint(lease.Token, 10), leaseVariable+"="+lease.ID)
	command.Env = append(command.Env, l.connection.variables()...)
	return job.Job{
		Command: command, Watchdog: exec.Command(self, watchdogName),
		Expires: lease.Expires, Extended: held.Renewed(), Margin: lease.TTL / 10,
		Abort: held.Context().Done(), Grace: min(lease.TTL*3/20, longestGrace), Warnings: l.stderr,
	}.Run()
}

// variables lead a dynctl inside the command to the cluster that granted its lease.
func (c *connection) variables() []string {
	variables := []string{"DYNRING_ADDR=" + strings.Join(c.Addrs, ",")}
	if c.Password != "" {
		variables = append(variables, "DYNRING_USER="+c.User)
	}
	for name, file := range map[string]string{"DYNRING_PASSWORD_FILE": c.passwordFile, "DYNRING_CA": c.caFile} {
		if path, err := filepath.Abs(file); file != "" && err == nil {
			variables = append(variables, name+"="+path)
		}
	}
	return variables
}

func newWatchdogCommand(a *app) *cobra.Command {
	return &cobra.Command{Use: watchdogName, Hidden: true, Args: cobra.NoArgs, Run: func(*cobra.Command, []string) { job.Watchdog(a.stdin) }}
}
