package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/whystuck/whystuck/internal/analysis/diagnose"
	"github.com/whystuck/whystuck/internal/analysis/rule"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/app/history"
	"github.com/whystuck/whystuck/internal/app/mcp"
	"github.com/whystuck/whystuck/internal/app/monitor"
	api "github.com/whystuck/whystuck/internal/app/server"
	"github.com/whystuck/whystuck/internal/source/files"
	"github.com/whystuck/whystuck/internal/source/live"
	"github.com/whystuck/whystuck/internal/source/paste"
	"github.com/whystuck/whystuck/internal/text/redact"
)

type serve struct {
	Process
	listen, data, tokenFile  string
	paths, namespaces, hosts []string
	offline, noAuth          bool
	retention                time.Duration
	cluster                  clusterFlags
	question                 questionFlags
}

const tokenVariable = "WHYSTUCK_TOKEN"

func newServe(p Process) *cobra.Command {
	s := &serve{Process: p}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Watch a cluster, and serve its findings, their history and metrics",
		Long: `serve watches a cluster with the rules of explain, remembers findings and the events behind them, and answers over HTTP.
Whoever can use the server sees what its own credentials see. It never changes anything.`,
		Example: `  whystuck serve -A --data ~/.whystuck      the whole cluster, with a history that outlasts restarts
  whystuck serve --namespaces shop,billing  some namespaces
  whystuck serve -f dump.yaml               a dump, with no cluster
  whystuck serve --offline                  only what is pasted`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8477", "the address to listen on; beyond loopback it takes a token or --no-auth")
	flags.StringVar(&s.data, "data", "", "keep the history in this folder (default: in memory only)")
	flags.DurationVar(&s.retention, "retention", history.DefaultRetention, "how long a closed finding is kept")
	flags.StringVar(&s.tokenFile, "token-file", "", "a file with the token that requests must send (default: $"+tokenVariable+")")
	flags.BoolVar(&s.noAuth, "no-auth", false, "ask for no token, even beyond loopback")
	flags.StringSliceVar(&s.hosts, "allow-host", nil, "a host name to answer to, beside localhost and IP addresses, or * for any; may be repeated")
	flags.StringSliceVar(&s.namespaces, "namespaces", nil, "diagnose these namespaces")
	flags.BoolVar(&s.offline, "offline", false, "use no cluster, and diagnose only what is pasted")
	flags.StringArrayVarP(&s.paths, "filename", "f", nil, "serve the findings in this file, folder or archive, and use no cluster; may be repeated")
	s.cluster.add(cmd)
	s.question.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("namespace", "namespaces", "all-namespaces")
	cmd.MarkFlagsMutuallyExclusive("offline", "filename", "data")
	cmd.MarkFlagsMutuallyExclusive("token-file", "no-auth")
	// A label that is asked about must be on something, which over days it need not be.
	_ = flags.MarkHidden("selector")
	return cmd
}

func (s *serve) parse() (rule.Question, error) {
	q, err := s.question.parse(nil)
	switch {
	case err != nil:
		return q, err
	case q.Scope.Selector != nil:
		return q, errors.New("serve takes no --selector; choose namespaces, or annotate what is to be left out with " + rule.IgnoreAnnotation)
	case !q.Now.IsZero() && len(s.paths) == 0:
		return q, errors.New("serve takes --now only with -f")
	case s.retention <= 0:
		return q, errors.New("--retention must be more than zero")
	}
	s.namespaces = slices.Compact(slices.Sorted(slices.Values(s.namespaces)))
	for _, namespace := range s.namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return q, fmt.Errorf("--namespaces: %q is not the name of a namespace", namespace)
		}
	}
	if len(s.namespaces) == 1 {
		*s.cluster.config.Namespace = s.namespaces[0]
	} else {
		q.Scope.Several = s.namespaces
	}
	q.Kubectl = s.cluster.kubectl()
	return q, nil
}

func (s *serve) run(ctx context.Context) error {
	question, err := s.parse()
	if err != nil {
		return err
	}
	address, err := net.ResolveTCPAddr("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("--listen %q is not an address like 127.0.0.1:8477: %w", s.listen, err)
	}
	token, err := s.token(address)
	if err != nil {
		return err
	}
	store := history.InMemory(s.retention)
	if s.data != "" {
		if store, err = history.Open(s.data, s.retention); err != nil {
			return err
		}
	}
	defer func() { _ = store.Close() }()
	m, cluster, err := s.monitor(ctx, &question, store)
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return err
	}
	s.say("serving on http://%s", listener.Addr())

	var work sync.WaitGroup
	var refusal error
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if cluster != nil {
		work.Go(func() {
			defer stop()
			refusal = m.Watch(ctx, cluster, question)
		})
		work.Go(func() { s.log(ctx, m) })
	}
	host, _, _ := net.SplitHostPort(s.listen)
	tools := s.cluster.tools(question, cluster != nil)
	if cluster != nil && !slices.Contains(question.Scope.Namespaces(), "") {
		tools.Namespaces = question.Scope.Namespaces()
	}
	err = api.Serve(ctx, listener, api.New(api.Options{Monitor: m, Question: question, Token: token, Hosts: append(s.hosts, cmp.Or(host, "localhost")), MCP: mcp.Handler(tools)}))
	stop()
	work.Wait()
	return cmp.Or(refusal, err)
}

func (s *serve) token(address *net.TCPAddr) (string, error) {
	token := strings.TrimSpace(s.Getenv(tokenVariable))
	if s.tokenFile != "" {
		content, err := os.ReadFile(s.tokenFile)
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		if token = strings.TrimSpace(string(content)); token == "" {
			return "", fmt.Errorf("there is no token in %s", s.tokenFile)
		}
	}
	switch {
	case s.noAuth:
		return "", nil
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("the token must be one word of ASCII characters")
	case token == "" && !address.IP.IsLoopback():
		return "", fmt.Errorf("%s can be reached from other machines, so it takes a token: give --token-file or $%s, or --no-auth if something else guards it", s.listen, tokenVariable)
	}
	return token, nil
}

// monitor completes the question. The cluster is nil if there is none to watch.
func (s *serve) monitor(ctx context.Context, q *rule.Question, store *history.Store) (*monitor.Monitor, *live.Cluster, error) {
	if s.offline {
		m := monitor.New(monitor.Offline, "", nil, store)
		m.Show(&finding.Report{APIVersion: finding.APIVersion, Findings: []finding.Finding{}, Unchecked: []finding.Unchecked{{What: "the cluster", Why: "the server is offline"}}}, nil)
		return m, nil, nil
	}
	if len(s.paths) > 0 {
		s.cluster.scopeFiles(&q.Scope)
		evidence, err := files.Load(ctx, s.paths, files.Options{Stdin: s.Stdin, Paste: paste.Options{Namespace: q.Scope.Namespace, Now: q.Now}})
		if err != nil {
			return nil, nil, err
		}
		evidence = q.Infer(ctx, evidence)
		report, err := diagnose.Run(ctx, evidence, *q)
		if err != nil {
			return nil, nil, err
		}
		m := monitor.New(monitor.Files, "", q.Scope.Namespaces(), store)
		m.Show(report, evidence)
		return m, nil, nil
	}
	cluster, err := s.cluster.connect(ctx, &q.Scope)
	if err != nil {
		return nil, nil, err
	}
	if len(q.Scope.Several) > 0 {
		q.Scope.Namespace = ""
	}
	raw, _ := s.cluster.config.ToRawKubeConfigLoader().RawConfig()
	return monitor.New(monitor.Live, cmp.Or(*s.cluster.config.Context, raw.CurrentContext), q.Scope.Namespaces(), store), cluster, nil
}

func (s *serve) say(format string, args ...any) {
	_, _ = fmt.Fprintln(s.Stderr, "whystuck:", redact.Text(fmt.Sprintf(format, args...)))
}

// log writes a line when the server's own health changes.
func (s *serve) log(ctx context.Context, m *monitor.Monitor) {
	var last monitor.Status
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		status := m.Status()
		if status.Stale && status.Why != last.Why {
			s.say("the view is stale: %s", status.Why)
		} else if status.Ready && !status.Stale && (last.Stale || !last.Ready) {
			s.say("the view is up to date")
		}
		if status.HistoryError != "" && status.HistoryError != last.HistoryError {
			s.say("cannot save the history: %s", status.HistoryError)
		}
		last = status
	}
}
