package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/app/check"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/saved"
	"github.com/whystuck/whystuck/internal/text/phrase"
	"github.com/whystuck/whystuck/internal/text/redact"
)

type snapshotCommand struct {
	Process
	path     string
	cluster  clusterFlags
	question questionFlags
}

func newSnapshot(p Process) *cobra.Command {
	c := &snapshotCommand{Process: p}
	cmd := &cobra.Command{
		Use:   "snapshot [POD | TYPE/NAME ...] -o FILE",
		Short: "Save the evidence to one file, without secret values",
		Long: `snapshot saves what a diagnosis needs to one file, which -f and check --cluster read back.
It leaves out the values of Secrets, ConfigMaps, environment variables and arguments.

Exit codes: 0 it is saved, 2 it is not.`,
		Example: `  whystuck snapshot -n shop -o shop.json.gz       a namespace
  whystuck snapshot deploy/web -o web.json.gz     only what explains one workload
  whystuck -f shop.json.gz                        the same findings, anywhere`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: c.cluster.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	cmd.Flags().StringVarP(&c.path, "output", "o", "", "the file to write, or - for standard output")
	c.cluster.add(cmd)
	c.question.add(cmd)
	_ = cmd.Flags().MarkHidden("now")
	return cmd
}

func (c *snapshotCommand) run(ctx context.Context, args []string) error {
	question, err := c.question.parse(args)
	switch _, terminal := terminalWidth(c.Stdout); {
	case err != nil:
		return err
	case c.path == "":
		return errors.New("say where to save it: -o FILE, or -o - for standard output")
	case c.path == "-" && terminal:
		return errors.New("a snapshot is packed, and not for a terminal; redirect it, or give -o FILE")
	}
	progress := startProgress(c.Process)
	defer progress.stop()
	s, err := c.take(ctx, &question, progress.set)
	if err != nil {
		return err
	}
	if question.NoLogs {
		s = s.WithoutLogs()
	}
	// What cannot be diagnosed is not worth sending to anyone.
	report, err := diagnose.Options{NoFixes: true}.Run(ctx, s, question)
	if err != nil {
		return err
	}
	progress.set("writing")
	scope := question.Scope.Saved()
	var content bytes.Buffer
	if err := saved.Write(ctx, &content, s, scope, "whystuck "+version()); err != nil {
		return err
	}
	if c.path == "-" {
		_, err = content.WriteTo(c.Stdout)
	} else {
		err = replaceFile(c.path, content.Bytes())
	}
	if progress.stop(); err != nil {
		return fmt.Errorf("cannot write %s: %w", c.path, withoutPath(err))
	}
	c.tell(fmt.Sprintf("saved %s, with %s", scope, phrase.Count(len(report.Findings), "finding")))
	for _, u := range report.Unchecked {
		c.tell("not checked: " + u.What + ": " + u.Why)
	}
	return nil
}

func (p Process) tell(text string) {
	_, _ = fmt.Fprintln(p.Stderr, "whystuck:", phrase.OneLine(redact.Text(text)))
}

// tellSaved says what a saved snapshot is of, which its reader did not choose.
func (p Process) tellSaved(s *snapshot.Snapshot) {
	if s.Saved != nil {
		p.tell(fmt.Sprintf("a snapshot of %s, taken %s", s.Saved, s.Taken.Format(time.RFC3339)))
	}
}

// take reads what the question needs and, unless that is narrowed to some objects, what a later check may need.
func (c *snapshotCommand) take(ctx context.Context, question *rule.Question, progress func(string)) (*snapshot.Snapshot, error) {
	cluster, err := c.cluster.connect(ctx, &question.Scope)
	if err != nil {
		return nil, err
	}
	cluster.Progress, cluster.Saving = progress, true
	return cluster.Load(ctx, func(s *snapshot.Snapshot) []snapshot.Need {
		if len(question.Scope.Targets) > 0 || question.Scope.Selector != nil {
			return diagnose.Lacking(ctx, s, *question)
		}
		return slices.Concat(check.LackingForAny(s, question.Scope.Namespace), diagnose.Lacking(ctx, s, *question))
	})
}

// replaceFile leaves either the whole new file, or whatever was there. Only its owner may read it.
func replaceFile(path string, content []byte) error {
	// A pipe or a device is written to, never replaced.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, content, 0o600)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func withoutPath(err error) error {
	if failure := (&os.PathError{}); errors.As(err, &failure) {
		return failure.Err
	}
	return err
}
