package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/ehs/ehs"
	"github.com/ehs/ehs/internal/text"
)

const importUsage = `Usage: ehs import-jeap [--schema NAME] [--cluster THEIRS=OURS]... [URL]

Copies the database of jEAP's Error Handling Service into EHS_DATABASE_URL.
It only reads its source, and can be run again.

  URL         postgres://… or jdbc:postgresql://…   (or JEAP_DATABASE_URL, or its _FILE)
  --schema    the schema, if several hold jEAP's tables   (or JEAP_DATABASE_SCHEMA)
  --cluster   our name for a Kafka cluster that jEAP names differently

JEAP_DATABASE_USER and JEAP_DATABASE_PASSWORD (or its _FILE) replace the URL's.
docs/migrating.md has the steps of a cut-over.
`

func importJEAP(ctx context.Context, args []string, out io.Writer, options []ehs.Option) error {
	from, err := parseImport(args)
	if errors.Is(err, flag.ErrHelp) {
		_, err = fmt.Fprint(out, importUsage)
		return err
	} else if err != nil {
		return fmt.Errorf("%w\n\n%s", text.HideSecretsIn(err), importUsage)
	}
	from.Progress = out
	if err = ehs.ImportJEAP(ctx, from, options...); err == nil {
		_, err = fmt.Fprintln(out, "\nThe import is complete.")
	}
	return err
}

func parseImport(args []string) (ehs.JEAPImport, error) {
	env := func(name string) string { return os.Getenv("JEAP_DATABASE_" + name) }
	from := ehs.JEAPImport{User: env("USER"), Password: env("PASSWORD"), PasswordFile: env("PASSWORD_FILE"), Clusters: map[string]string{}}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&from.Schema, "schema", env("SCHEMA"), "")
	flags.Func("cluster", "", func(pairs string) error {
		for pair := range strings.SplitSeq(pairs, ",") {
			theirs, ours, found := strings.Cut(pair, "=")
			if !found {
				return errors.New("write jEAP's name, =, and ours")
			}
			from.Clusters[theirs] = ours
		}
		return nil
	})
	for { // flags may come before and after the URL
		if err := flags.Parse(args); err != nil {
			return from, err
		}
		if flags.NArg() == 0 {
			break
		}
		if from.URL != "" {
			return from, errors.New("give one URL, in quotes")
		}
		from.URL, args = flags.Arg(0), flags.Args()[1:]
	}
	if from.URL == "" {
		from.URL, from.URLFile = env("URL"), env("URL_FILE")
	}
	if cmp.Or(from.URL, from.URLFile) == "" {
		return from, errors.New("give the URL of jEAP's database")
	}
	return from, nil
}
