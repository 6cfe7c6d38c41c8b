package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/app/mcp"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

func newMCP(p Process) *cobra.Command {
	var (
		cluster  clusterFlags
		question questionFlags
		offline  bool
	)
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Offer diagnoses as tools to an agent, on standard input and output",
		Long: `mcp speaks the Model Context Protocol on standard input and output, for a client that starts it.
Its tools explain a workload or a namespace, diagnose pasted text, check manifests and check a drain.
They never change anything, and never read a file that a call names.`,
		Example: `  whystuck mcp --context prod
  whystuck mcp --offline        only pasted text and manifests`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			q, err := question.parse(nil)
			if err != nil {
				return err
			} else if q.Scope.Selector != nil || !q.Now.IsZero() {
				return errors.New("mcp takes neither --selector nor --now")
			}
			return mcp.Serve(cmd.Context(), cluster.tools(q, !offline), p.Stdin, p.Stdout)
		},
	}
	cmd.Flags().BoolVar(&offline, "offline", false, "use no cluster, and offer only the tools that need none")
	cluster.add(cmd)
	question.add(cmd)
	cmd.Flags().Lookup("namespace").Usage = "the namespace of a call that names none (default: the context's)"
	cmd.Flags().Lookup("all-namespaces").Usage = "a call that names no namespace is about all"
	_ = errors.Join(cmd.Flags().MarkHidden("selector"), cmd.Flags().MarkHidden("now"))
	return cmd
}

// tools leaves the kubeconfig unread until a call needs it, so that pasted text works without one.
func (f *clusterFlags) tools(q rule.Question, connected bool) mcp.Options {
	o := mcp.Options{Version: phrase.FirstWord(version()), Question: rule.Question{Thresholds: q.Thresholds, NoLogs: q.NoLogs}}
	if !connected {
		return o
	}
	o.Question.Kubectl, f.stdinUse = f.kubectl(), "it carries the Model Context Protocol; log in with kubectl first"
	o.Connect = func(ctx context.Context) (*live.Cluster, string, error) {
		var scope scope.Scope
		cluster, err := f.connect(ctx, &scope)
		if errors.Is(err, errNoCluster) {
			err = errors.New("the server has no kubeconfig with a cluster in it")
		}
		return cluster, scope.Namespace, err
	}
	return o
}
