package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/app/check"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/output/report"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/manifest"
)

type checkCommand struct {
	Process
	input   manifest.Input
	dumps   []string
	offline bool
	drain   check.Drain
	cluster clusterFlags
	output  outputFlags
}

func addManifestFlags(cmd *cobra.Command, input *manifest.Input) {
	cmd.Flags().StringArrayVarP(&input.Paths, "filename", "f", nil, "a file or folder of manifests, or - for standard input; may be repeated")
	cmd.Flags().StringArrayVarP(&input.Kustomizations, "kustomize", "k", nil, "a folder with a kustomization to build; may be repeated")
	cmd.Flags().BoolP("recursive", "R", true, "folders are always read with all below them")
	_ = cmd.Flags().MarkHidden("recursive")
}

func newCheck(p Process) *cobra.Command {
	c := &checkCommand{Process: p, cluster: clusterFlags{dumped: true}, output: outputFlags{formats: report.CheckFormats}}
	cmd := &cobra.Command{
		Use:   "check -f MANIFESTS | --drain NODE ...",
		Short: "Say what would get stuck if manifests were applied, or nodes drained",
		Long: `check says what would get stuck if the manifests were applied or the nodes drained, and how to fix them.
It changes nothing: it only reads the cluster and sends server-side dry runs.

Exit codes: 0 nothing would get stuck, 1 there are findings, 2 it cannot tell.`,
		Example: `  whystuck check -f k8s/                          against the live cluster
  helm template shop ./chart | whystuck check -f -
  whystuck check -k overlays/prod --cluster dump.yaml
  whystuck check -f k8s/ --offline -o sarif       with no cluster, for code scanning
  whystuck check --drain node-a node-b            would the drain finish, and where would the pods go?`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd.Context(), args) },
	}
	addManifestFlags(cmd, &c.input)
	cmd.Flags().StringArrayVar(&c.dumps, "cluster", nil, "check against this dump, in place of the live cluster; may be repeated")
	cmd.Flags().BoolVar(&c.offline, "offline", false, "check against no cluster at all")
	cmd.Flags().StringSliceVar(&c.drain.Nodes, "drain", nil, "simulate kubectl drain --ignore-daemonsets of these nodes")
	cmd.Flags().BoolVar(&c.drain.Force, "force", false, "with --drain, as for kubectl: pods without a controller may be lost")
	cmd.Flags().BoolVar(&c.drain.DeleteEmptyDirData, "delete-emptydir-data", false, "with --drain, as for kubectl: the data in emptyDir volumes may be lost")
	cmd.Flags().Bool("ignore-daemonsets", true, "the pods of DaemonSets are always left")
	_ = cmd.Flags().MarkHidden("ignore-daemonsets")
	for _, pair := range [][]string{{"cluster", "offline"}, {"drain", "offline"}, {"drain", "filename"}, {"drain", "kustomize"}} {
		cmd.MarkFlagsMutuallyExclusive(pair...)
	}
	c.cluster.add(cmd)
	_ = cmd.Flags().MarkHidden("all-namespaces")
	cmd.Flags().Lookup("namespace").Usage = "the namespace of objects that name none (default: the context's, or else default)"
	c.output.add(cmd)
	return cmd
}

func (c *checkCommand) run(ctx context.Context, args []string) (err error) {
	if len(c.drain.Nodes) > 0 {
		return c.runDrain(ctx, args)
	}
	if c.input.Paths, args = withGlobbed(c.input.Paths, args); len(args) > 0 || len(c.input.Paths)+len(c.input.Kustomizations) == 0 {
		return errors.New("give the manifests to check with -f or -k, or the nodes with --drain")
	}
	if err := c.output.parse(); err != nil {
		return err
	}
	progress := startProgress(c.Process)
	defer progress.stop()
	request := check.Request{Question: rule.Question{Kubectl: c.cluster.kubectl(), Thresholds: rule.DefaultThresholds()}}
	if err := c.load(ctx, &request, progress.set); err != nil {
		return err
	}
	progress.set("simulating")
	result, err := check.Run(ctx, request)
	if progress.stop(); err != nil {
		return err
	}
	return c.output.write(c.Process, result, false)
}

func (c *checkCommand) load(ctx context.Context, r *check.Request, progress func(string)) (err error) {
	c.input.Stdin, c.input.Namespace = c.Stdin, cmp.Or(c.cluster.explicitNamespace(), metav1.NamespaceDefault)
	if c.offline || len(c.dumps) > 0 {
		if r.Documents, err = manifest.Load(c.input); err == nil && !c.offline {
			r.Cluster, err = files.Load(ctx, c.dumps, files.Options{Stdin: c.Stdin, Progress: progress})
		}
		return err
	}
	var scope scope.Scope
	cluster, err := c.cluster.connect(ctx, &scope)
	if errors.Is(err, errNoCluster) {
		return errors.New("there is no kubeconfig with a cluster in it; give one with --kubeconfig, a dump with --cluster, or check with --offline")
	} else if err != nil {
		return err
	}
	c.input.Namespace = cmp.Or(scope.Namespace, c.input.Namespace)
	if r.Documents, err = manifest.Load(c.input); err != nil {
		return err
	}
	cluster.Progress, r.Admission, r.StandIn = progress, cluster, metav1.NamespaceDefault
	r.Cluster, err = cluster.Load(ctx, func(s *snapshot.Snapshot) []snapshot.Need { return check.Lacking(s, r.Documents) })
	return err
}

func (c *checkCommand) runDrain(ctx context.Context, args []string) (err error) {
	if err := c.output.parse(); err != nil {
		return err
	}
	d := check.Drain{Force: c.drain.Force, DeleteEmptyDirData: c.drain.DeleteEmptyDirData, Question: rule.Question{Kubectl: c.cluster.kubectl(), Thresholds: rule.DefaultThresholds()}}
	for _, name := range append(c.drain.Nodes, args...) {
		if name = name[strings.LastIndexByte(name, '/')+1:]; !slices.Contains(d.Nodes, name) {
			d.Nodes = append(d.Nodes, name)
		}
	}
	progress := startProgress(c.Process)
	defer progress.stop()
	if len(c.dumps) > 0 {
		d.Cluster, err = files.Load(ctx, c.dumps, files.Options{Stdin: c.Stdin, Progress: progress.set})
	} else if cluster, failure := c.cluster.connect(ctx, &scope.Scope{}); failure != nil {
		return failure
	} else {
		cluster.Progress, d.Evict = progress.set, cluster.TryEvict
		d.Cluster, err = cluster.Load(ctx, d.Lacking)
	}
	if err != nil {
		return err
	}
	result, err := d.Run(ctx)
	if progress.stop(); err != nil {
		return err
	}
	return c.output.write(c.Process, result, false)
}
