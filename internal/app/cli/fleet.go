package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/text/phrase"
	"github.com/whystuck/whystuck/internal/text/redact"
)

// repeated notes every value of one of kubectl's flags, which itself keeps only the last.
type repeated struct {
	pflag.Value
	all *[]string
}

func (r repeated) Set(value string) error {
	if value != "" && !slices.Contains(*r.all, value) {
		*r.all = append(*r.all, value)
	}
	return r.Value.Set(value)
}

// forOneCluster are the flags that make no sense for several, or would send one's credentials to the others.
var forOneCluster = []string{
	"filename", "audit-log", "cluster", "server", "user", "token", "username", "password",
	"client-certificate", "client-key", "certificate-authority", "tls-server-name",
}

// in returns the same flags for one of the contexts.
func (f *clusterFlags) in(context string) clusterFlags {
	from, to := f.config, genericclioptions.NewConfigFlags(true)
	to.Context, to.KubeConfig, to.Namespace, to.CacheDir = &context, from.KubeConfig, from.Namespace, nil
	to.Impersonate, to.ImpersonateUID, to.ImpersonateGroup, to.ImpersonateUserExtra = from.Impersonate, from.ImpersonateUID, from.ImpersonateGroup, from.ImpersonateUserExtra
	to.Timeout, to.Insecure, to.DisableCompression, to.ProxyURL = from.Timeout, from.Insecure, from.DisableCompression, from.ProxyURL
	return clusterFlags{config: to, allNamespaces: f.allNamespaces}
}

// parallelClusters bounds the snapshots that are in memory at once.
const parallelClusters = 8

// runFleet puts the question to each context, and writes one report.
func (e *explain) runFleet(cmd *cobra.Command, question rule.Question) error {
	if i := slices.IndexFunc(forOneCluster, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s cannot be used with more than one --context", forOneCluster[i])
	}
	ctx, names := cmd.Context(), e.cluster.contexts
	reports, errs := make([]*finding.Report, len(names)), e.logInToEach(ctx, names)
	progress := startProgress(e.Process)
	defer progress.stop()
	slots := make(chan struct{}, parallelClusters)
	var group sync.WaitGroup
	for i, name := range names {
		if errs[i] != nil {
			continue
		}
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			one := &explain{Process: e.Process, cluster: e.cluster.in(name)}
			reports[i], errs[i] = one.diagnoseContext(ctx, question, func(doing string) {
				if doing != "" {
					doing = name + ": " + doing
				}
				progress.set(doing)
			})
		})
	}
	group.Wait()
	if progress.stop(); ctx.Err() != nil {
		return ctx.Err()
	}
	if !slices.Contains(errs, nil) {
		for i, name := range names {
			errs[i] = fmt.Errorf("[%s] %w", name, errs[i])
		}
		return errors.Join(errs...)
	}
	return e.output.write(e.Process, join(names, reports, errs), false)
}

// logInToEach runs the contexts' credential plugins one after another where they could prompt, since they share the terminal.
func (e *explain) logInToEach(ctx context.Context, names []string) []error {
	errs := make([]error, len(names))
	if stdin, isFile := e.Stdin.(*os.File); !isFile || !term.IsTerminal(int(stdin.Fd())) {
		return errs
	}
	for i, name := range names {
		flags := e.cluster.in(name)
		cluster, err := flags.connect(ctx, &scope.Scope{})
		if errs[i] = err; err == nil {
			errs[i] = cluster.LogIn(ctx)
		}
	}
	return errs
}

func (e *explain) diagnoseContext(ctx context.Context, question rule.Question, progress func(string)) (*finding.Report, error) {
	question.Kubectl = e.cluster.kubectl()
	s, err := e.load(ctx, &question, progress)
	if err != nil {
		return nil, err
	}
	progress("diagnosing")
	return diagnose.Run(ctx, s, question)
}

// join makes one report of those of several contexts. One that could not be diagnosed makes it inconclusive.
func join(names []string, reports []*finding.Report, errs []error) *finding.Report {
	all := &finding.Report{APIVersion: finding.APIVersion, Findings: []finding.Finding{}, Unchecked: []finding.Unchecked{}}
	var queues [][]finding.Finding
	for i, r := range reports {
		name := phrase.OneLine(redact.Printable(names[i]))
		if errs[i] != nil {
			why := phrase.OneLine(redact.Text(errs[i].Error()))
			all.Contexts, all.Inconclusive = append(all.Contexts, finding.Context{Name: name, Error: why}), true
			all.Unchecked = append(all.Unchecked, finding.Unchecked{Context: name, What: "everything", Why: why})
			continue
		}
		for j := range r.Findings {
			r.Findings[j].Context = name
		}
		for _, w := range r.Waiting {
			w.Context = name
			all.Waiting = append(all.Waiting, w)
		}
		for _, u := range r.Unchecked {
			u.Context = name
			all.Unchecked = append(all.Unchecked, u)
		}
		if r.Now.After(all.Now) {
			all.Now = r.Now
		}
		all.Contexts, queues = append(all.Contexts, finding.Context{Name: name, Checked: r.Checked}), append(queues, r.Findings)
		all.Checked.Pods, all.Checked.Workloads = all.Checked.Pods+r.Checked.Pods, all.Checked.Workloads+r.Checked.Workloads
		all.Inconclusive = all.Inconclusive || r.Inconclusive
	}
	// The most severe comes first, but each cluster's own order is kept, since that has causes before their effects.
	for {
		if queues = slices.DeleteFunc(queues, func(q []finding.Finding) bool { return len(q) == 0 }); len(queues) == 0 {
			return all
		}
		next := 0
		for i, q := range queues {
			if q[0].Severity.Rank() > queues[next][0].Severity.Rank() {
				next = i
			}
		}
		all.Findings, queues[next] = append(all.Findings, queues[next][0]), queues[next][1:]
	}
}
