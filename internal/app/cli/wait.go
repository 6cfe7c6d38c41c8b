package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/wait"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/source/manifest"
	"github.com/whystuck/whystuck/internal/text/redact"
)

type waitCommand struct {
	Process
	input    manifest.Input
	timeout  time.Duration
	cluster  clusterFlags
	question questionFlags
	output   outputFlags
}

func newWait(p Process) *cobra.Command {
	w := &waitCommand{Process: p}
	cmd := &cobra.Command{
		Use:   "wait [TYPE/NAME ...]",
		Short: "Wait for rollouts, and fail early with the cause",
		Long: `wait follows rollouts as kubectl rollout status does. It stops as soon as one is stuck on
something that will not pass by itself, and says why and what to do.

Exit codes: 0 all are done, 1 one is stuck or the time is up, 2 it cannot tell.`,
		Example: `  whystuck wait deploy/web sts/db -n shop
  kubectl apply -f k8s/ && whystuck wait -f k8s/ --timeout 5m
  whystuck wait -l app.kubernetes.io/instance=shop`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: w.cluster.completeTargets,
		RunE:              func(cmd *cobra.Command, args []string) error { return w.run(cmd.Context(), args) },
	}
	addManifestFlags(cmd, &w.input)
	cmd.Flags().DurationVar(&w.timeout, "timeout", 10*time.Minute, "how long to wait at most; 0 for no limit")
	w.cluster.add(cmd)
	w.question.add(cmd)
	w.output.add(cmd)
	cmd.Flags().Lookup("namespace").Usage = "the namespace of workloads that name none (default: the context's)"
	cmd.Flags().Lookup("all-namespaces").Usage = "look for the workloads in every namespace"
	cmd.Flags().Lookup("selector").Usage = "wait for the workloads that have these labels"
	_, _ = cmd.Flags().MarkHidden("now"), cmd.Flags().MarkHidden("fail-on")
	return cmd
}

func (w *waitCommand) run(ctx context.Context, args []string) error {
	w.input.Paths, args = withGlobbed(w.input.Paths, args)
	question, err := w.question.parse(args)
	switch err = errors.Join(err, w.output.parse()); {
	case err != nil:
		return err
	case w.timeout < 0:
		return errors.New("--timeout cannot be negative")
	case len(args)+len(w.input.Paths)+len(w.input.Kustomizations) == 0 && question.Scope.Selector == nil:
		return errors.New("say what to wait for: TYPE/NAME, -f, -k or -l")
	}
	question.Kubectl = w.cluster.kubectl()
	request := wait.Request{Timeout: w.timeout, Progress: func(line string) { _, _ = fmt.Fprintln(w.Stderr, strings.ReplaceAll(redact.Text(line), "\n", " ")) }}
	if request.Cluster, err = w.cluster.connect(ctx, &question.Scope); err != nil {
		return err
	}
	if request.Questions, err = w.questions(question); err != nil {
		return err
	}
	report, err := wait.Run(ctx, request)
	if err != nil {
		return err
	}
	if err := w.output.write(w.Process, report, false); err != nil {
		return err
	}
	if slices.ContainsFunc(report.Rollouts, func(r finding.Rollout) bool { return !r.Done }) {
		return errFindings
	}
	return nil
}

// questions adds the workloads of the manifests, each in its own namespace.
func (w *waitCommand) questions(asked rule.Question) (questions []rule.Question, err error) {
	if len(w.input.Paths)+len(w.input.Kustomizations) == 0 {
		return []rule.Question{asked}, nil
	}
	if len(asked.Scope.Targets) > 0 {
		questions = append(questions, asked)
	}
	w.input.Stdin, w.input.Namespace = w.Stdin, cmp.Or(asked.Scope.Namespace, "default")
	documents, err := manifest.Load(w.input)
	for _, d := range documents {
		if d.Ref.Kind == "Manifest" {
			return nil, fmt.Errorf("%s: %s", d.At(d.Problems[0].Line), d.Problems[0].Text)
		}
		r := snapshot.ResourceFor(d.APIVersion, d.Kind)
		// A hook may have been removed again, or never have run.
		if r == nil || !hasRollout(r.Kind) || d.Hook() != "" || d.Text("metadata", "name") == "" {
			continue
		}
		i := slices.IndexFunc(questions, func(q rule.Question) bool { return q.Scope.Namespace == d.Ref.Namespace })
		if i < 0 {
			i, questions = len(questions), append(questions, asked)
			questions[i].Scope.Namespace, questions[i].Scope.Targets = d.Ref.Namespace, nil
		}
		questions[i].Scope.Targets = append(questions[i].Scope.Targets, scope.Target{Type: string(r.Kind), Name: d.Ref.Name})
	}
	if err == nil && len(questions) == 0 {
		err = errors.New("the manifests have no workload to wait for")
	}
	return questions, err
}

func hasRollout(kind snapshot.Kind) bool {
	return kind == snapshot.Pods || (kind != snapshot.CronJobs && slices.Contains(snapshot.WorkloadKinds, kind))
}
