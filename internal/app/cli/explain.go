package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/paste"
	"github.com/whystuck/whystuck/internal/text/phrase"
	"github.com/whystuck/whystuck/internal/text/redact"
)

type explain struct {
	Process
	paths, audits []string
	verbose       bool
	cluster       clusterFlags
	question      questionFlags
	output        outputFlags
}

func newExplain(p Process) *cobra.Command {
	e := &explain{Process: p}
	cmd := &cobra.Command{
		Use:   "explain [POD | TYPE/NAME ...]",
		Short: "Say why workloads are stuck (the default command)",
		Long: `whystuck says why a Kubernetes workload is stuck and what will unstick it.
It reads a live cluster, or with -f a dump, a bundle or pasted text. It never changes anything.

Exit codes: 0 nothing is stuck, 1 there are findings, 2 it cannot tell.`,
		Example: `  whystuck                    the current namespace
  whystuck -A                 the whole cluster
  whystuck deploy/web -n shop one workload
  whystuck -f dump.yaml       a file, a folder or an archive, with no cluster
  pbpaste | whystuck -f -     describe output, tables, events or logs`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: e.cluster.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return e.run(cmd, args) },
	}
	cmd.Flags().StringArrayVarP(&e.paths, "filename", "f", nil, "diagnose this file, folder or archive, or - for standard input, and no cluster; may be repeated")
	cmd.Flags().BoolVarP(&e.verbose, "verbose", "v", false, "with -f, say on standard error which lines were read as what, and which were ignored")
	cmd.Flags().StringArrayVar(&e.audits, "audit-log", nil, "also read who evicts pods from this audit log, or log of a controller; may be repeated")
	e.cluster.add(cmd)
	cmd.Flags().Lookup("context").Usage = "the kubeconfig's context to use; may be repeated, to diagnose several clusters at once"
	e.question.add(cmd)
	e.output.add(cmd)
	return cmd
}

func (e *explain) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	e.paths, args = withGlobbed(e.paths, args)
	question, err := e.question.parse(args)
	if err = errors.Join(err, e.output.parse()); err != nil {
		return err
	}
	if question.AllFixes = e.output.full; len(e.cluster.contexts) > 1 {
		return e.runFleet(cmd, question)
	}
	question.Kubectl = e.cluster.kubectl()
	progress := startProgress(e.Process)
	defer progress.stop()
	s, err := e.load(ctx, &question, progress.set)
	if err != nil {
		return err
	}
	progress.set("diagnosing")
	report, err := diagnose.Run(ctx, s, question)
	if progress.stop(); err != nil {
		return err
	}
	e.tellSaved(s)
	return e.output.write(e.Process, report, !s.Attempted(snapshot.Pods) && question.Now.IsZero())
}

func (e *explain) load(ctx context.Context, question *rule.Question, progress func(string)) (*snapshot.Snapshot, error) {
	if len(e.paths) > 0 {
		e.cluster.scopeFiles(&question.Scope)
		options := files.Options{Stdin: e.Stdin, Progress: progress, Paste: paste.Options{Namespace: question.Scope.Namespace, Now: question.Now}}
		if e.verbose {
			options.Trace = e.trace
		}
		return files.Load(ctx, slices.Concat(e.paths, e.audits), options)
	}
	cluster, err := e.cluster.connect(ctx, &question.Scope)
	if err != nil {
		return nil, err
	}
	cluster.Progress = progress
	logged, err := e.logged(ctx, question.Scope.Namespace, progress)
	if err != nil {
		return nil, err
	}
	s, err := cluster.Load(ctx, func(s *snapshot.Snapshot) []snapshot.Need { return diagnose.Lacking(ctx, s.With(logged), *question) })
	if err != nil {
		return nil, err
	}
	return s.With(logged), nil
}

// logged returns the steps of evictions in the logs that were given beside a live cluster.
func (e *explain) logged(ctx context.Context, namespace string, progress func(string)) (o snapshot.Overlay, _ error) {
	if len(e.audits) == 0 {
		return o, nil
	}
	s, err := files.Load(ctx, e.audits, files.Options{Stdin: e.Stdin, Progress: progress, Paste: paste.Options{Namespace: namespace, Now: time.Now()}})
	if err != nil {
		return o, err
	} else if s.Damaged {
		return o, fmt.Errorf("cannot read %s: %s", s.Unreadable[0].What, s.Unreadable[0].Why)
	}
	return files.Evictions(s), nil
}

// trace gives only line numbers, since the lines themselves may hold secrets.
func (e *explain) trace(span paste.Span) {
	where := span.File
	if span.First > 0 {
		where += ":" + strconv.Itoa(span.First)
	}
	if span.Last > span.First {
		where += "-" + strconv.Itoa(span.Last)
	}
	_, _ = fmt.Fprintf(e.Stderr, "%s: %s\n", redact.Printable(where), phrase.Or(span.As, "ignored"))
}

// withGlobbed moves to the paths the files that a shell made of `-f *.yaml`.
func withGlobbed(paths, args []string) (allPaths, targets []string) {
	for _, arg := range args {
		if info, err := os.Stat(arg); len(paths) > 0 && err == nil && info.Mode().IsRegular() && filepath.Ext(arg) != "" {
			paths = append(paths, arg)
		} else {
			targets = append(targets, arg)
		}
	}
	return paths, targets
}
