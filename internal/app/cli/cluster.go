package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // Kubeconfigs may name the OIDC provider.
	"k8s.io/client-go/tools/clientcmd"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/evidence/scope"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// clusterFlags choose the cluster and the namespace, as kubectl's do.
type clusterFlags struct {
	config        *genericclioptions.ConfigFlags
	allNamespaces bool
	// contexts has each --context that was given.
	contexts []string
	// dumped is true if --cluster names a dump, and so is not kubectl's flag.
	dumped bool
	// stdinUse says what standard input is kept for, if a credential plugin must not read it.
	stdinUse string
}

func (f *clusterFlags) add(cmd *cobra.Command) {
	f.config = genericclioptions.NewConfigFlags(true)
	f.config.CacheDir = nil
	if f.dumped {
		f.config.ClusterName = nil
	}
	addGroup(cmd, connectionGroup, f.config.AddFlags)
	if f.dumped {
		f.config.ClusterName = new(string)
	}
	cmd.Flags().Lookup("context").Value = repeated{cmd.Flags().Lookup("context").Value, &f.contexts}
	cmd.Flags().Lookup("request-timeout").Usage = "how long each request to the API server may take, such as 30s; 0 means one minute"
	cmd.Flags().Lookup("namespace").Usage = "diagnose this namespace (default: the context's, or for files all)"
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "diagnose every namespace")
	_ = cmd.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return f.names(cmd.Context(), snapshot.Namespaces), cobra.ShellCompDirectiveNoFileComp
	})
	_ = cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		raw, _ := f.config.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(raw.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}

func (f *clusterFlags) explicitNamespace() string {
	if f.allNamespaces {
		return ""
	}
	return *f.config.Namespace
}

// scopeFiles completes the scope of a question about files, which have no context to give a namespace.
func (f *clusterFlags) scopeFiles(scope *scope.Scope) {
	scope.Namespace, scope.All = f.explicitNamespace(), f.allNamespaces
}

// kubectl writes commands for the same cluster. It never repeats a credential.
func (f *clusterFlags) kubectl() (w kubectl.Writer) {
	for _, flag := range [][2]string{{"kubeconfig", *f.config.KubeConfig}, {"context", *f.config.Context}, {"cluster", *f.config.ClusterName}} {
		if flag[1] != "" {
			w.Flags = append(w.Flags, "--"+flag[0], flag[1])
		}
	}
	return w
}

var errNoCluster = errors.New("there is no kubeconfig with a cluster in it; give one with --kubeconfig, or diagnose a dump with -f")

// connect prepares the connection and completes the scope.
func (f *clusterFlags) connect(ctx context.Context, scope *scope.Scope) (*live.Cluster, error) {
	if len(f.contexts) > 1 {
		return nil, errors.New("only explain takes more than one --context")
	}
	loader := f.config.ToRawKubeConfigLoader()
	raw, err := loader.RawConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}
	config, err := loader.ClientConfig()
	// With nothing to go on, kubectl's loader guesses at a server on localhost.
	namesNoCluster := *f.config.APIServer+raw.CurrentContext+*f.config.Context+*f.config.ClusterName == ""
	// Inside a pod, the ServiceAccount's token file stands in for a kubeconfig.
	if clientcmd.IsEmptyConfig(err) || (err == nil && namesNoCluster && config.BearerTokenFile == "") {
		return nil, errNoCluster
	} else if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config.UserAgent = "whystuck/" + phrase.FirstWord(version())
	if config.ExecProvider != nil && f.stdinUse != "" {
		config.ExecProvider = config.ExecProvider.DeepCopy()
		config.ExecProvider.StdinUnavailable, config.ExecProvider.StdinUnavailableMessage = true, f.stdinUse
	}
	cluster, err := live.Connect(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	if scope.Namespace, _, err = loader.Namespace(); err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	if f.allNamespaces || (*f.config.Namespace == "" && slices.ContainsFunc(scope.Targets, spansNamespaces)) {
		scope.Namespace = ""
	}
	if t := scope.Targets; len(t) == 1 && t[0].Name != "" && t[0].Is(finding.Ref{Kind: "Namespace", Name: t[0].Name}) {
		scope.Namespace = t[0].Name
	}
	scope.Targets, err = cluster.Resolve(ctx, scope.Targets)
	return cluster, err
}

func spansNamespaces(t scope.Target) bool {
	r := snapshot.ResourceCalled(t.Type)
	return r != nil && !r.Namespaced
}

// names lists objects for shell completion. It gives up quickly and silently.
func (f *clusterFlags) names(ctx context.Context, kind snapshot.Kind) []string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	f.stdinUse = "the shell is completing a word"
	var scope scope.Scope
	cluster, err := f.connect(ctx, &scope)
	if err != nil {
		return nil
	}
	names, _ := cluster.Names(ctx, kind, scope.Namespace)
	return names
}

func (f *clusterFlags) completeTargets(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	if cmd.Flags().Changed("filename") {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	word, _, qualified := strings.Cut(typed, "/")
	kind, prefix := snapshot.Pods, ""
	if r := snapshot.ResourceCalled(word); qualified && r != nil {
		kind, prefix = r.Kind, word+"/"
	}
	var completions []string
	for _, name := range f.names(cmd.Context(), kind) {
		if strings.HasPrefix(prefix+name, typed) {
			completions = append(completions, prefix+name)
		}
	}
	return completions, cobra.ShellCompDirectiveNoFileComp
}
