package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"dynring/api/wire"
	"dynring/client"
	"dynring/cmd/internal/textfile"
)

const scopeHelp = `A RIGHT is read, write or admin; each includes those before it. A SCOPE is one of:

  bucket:NAME          table:NAME           table:NAME:FAMILY
  lock:NAME            config:PATH          znode:/PATH
  cluster              all

A name that ends in * is a prefix, so 'table:shop.*' is the CQL keyspace shop.
A lock, configuration path or znode includes what lies below it.`

func newUserCommand(a *app) *cobra.Command {
	return newGroup("user", "Manage users and their rights",
		newUserListCommand(a),
		withNewPassword(a, (*client.Client).AddUser, &cobra.Command{
			Use:     "add NAME",
			Short:   "Make a user, who has no rights yet, and print its password",
			Example: "  dynctl user add shop > shop-password",
		}),
		withNewPassword(a, (*client.Client).ChangeUser, &cobra.Command{
			Use:     "password NAME",
			Short:   "Give a user a new password, and end the logins made with the old one",
			Example: "  dynctl user password shop --new-password-file chosen",
		}),
		newUserGrantCommand(a), newUserRevokeCommand(a), newUserRemoveCommand(a))
}

func writeGrants(w io.Writer, users ...wire.User) {
	fmt.Fprintln(w, "USER\tRIGHT\tON")
	for _, user := range users {
		if len(user.Grants) == 0 {
			fmt.Fprintf(w, "%s\t-\t-\n", user.Name)
		}
		for _, grant := range user.Grants {
			fmt.Fprintf(w, "%s\t%s\t%s\n", user.Name, grant.Right, grant.On)
		}
	}
}

func newUserListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show the users and their rights; one who is no admin sees only itself",
		Example: "  dynctl user list",
		Args:    cobra.NoArgs,
		RunE: a.run(func(ctx context.Context, c *client.Client, _ []string) error {
			list, err := c.Users(ctx)
			if err != nil {
				return err
			}
			return a.print(list, func(w io.Writer) { writeGrants(w, list.Users...) })
		}),
	}
}

type userCall func(*client.Client, context.Context, string, wire.UserChange) (wire.User, error)

// withNewPassword completes a command that sets a password: one from a file, or else a random
// one, which it prints.
func withNewPassword(a *app, call userCall, cmd *cobra.Command) *cobra.Command {
	file := cmd.Flags().String("new-password-file", "", "take the password from this `FILE`, and print none")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = a.run(func(ctx context.Context, c *client.Client, args []string) (err error) {
		password, chosen := rand.Text(), cmd.Flags().Changed("new-password-file")
		if chosen {
			if password, err = textfile.Value(*file); err != nil {
				return misuse("--new-password-file: %w", err)
			}
		}
		user, err := call(c, ctx, args[0], wire.UserChange{Password: &password})
		if err != nil {
			return err
		}
		a.warnOfUser(user)
		if chosen {
			return nil
		}
		return a.print(map[string]string{"name": user.Name, "password": password}, func(w io.Writer) { fmt.Fprintln(w, password) })
	})
	return cmd
}

func (a *app) warnOfUser(user wire.User) {
	if user.Warning != "" {
		a.warn("warning: " + user.Warning)
	}
}

func (a *app) changeRights(ctx context.Context, c *client.Client, name string, change wire.UserChange) error {
	user, err := c.ChangeUser(ctx, name, change)
	if err != nil {
		return err
	}
	a.warnOfUser(user)
	return a.print(user, func(w io.Writer) { writeGrants(w, user) })
}

func newUserGrantCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "grant NAME RIGHT SCOPE...",
		Short:   "Give a user a right, in place of any that it has on just those scopes",
		Long:    "Give a user a right, in place of any that it has on just those scopes.\n\n" + scopeHelp,
		Example: "  dynctl user grant shop write bucket:carts 'table:shop.*' lock:shop\n  dynctl user grant prometheus read cluster",
		Args:    cobra.MinimumNArgs(3),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			var change wire.UserChange
			for _, scope := range args[2:] {
				change.Grant = append(change.Grant, wire.Permit{Right: args[1], On: scope})
			}
			return a.changeRights(ctx, c, args[0], change)
		}),
	}
}

func newUserRevokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "revoke NAME SCOPE...",
		Short:   "Take grants away, from open connections too",
		Example: "  dynctl user revoke shop bucket:carts",
		Args:    cobra.MinimumNArgs(2),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			return a.changeRights(ctx, c, args[0], wire.UserChange{Revoke: args[1:]})
		}),
	}
}

func newUserRemoveCommand(a *app) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Delete a user, and close its connections",
		Example: "  dynctl user remove shop --yes",
		Args:    cobra.ExactArgs(1),
		RunE: a.run(func(ctx context.Context, c *client.Client, args []string) error {
			if err := a.confirm(ctx, "Delete the user "+printable(args[0])+" with its rights, and close its connections?", yes); err != nil {
				return err
			}
			return c.RemoveUser(ctx, args[0])
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}
