package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// plugin is a kubeconfig whose user has an exec credential plugin, for a server that takes one token at a time.
type plugin struct {
	*stage
	kubeconfig, dir string
	accepted        atomic.Value
}

// withPlugin starts with a plugin that runs the script, in which `grant` prints the token of the moment.
func (s *stage) withPlugin(script string) *plugin {
	s.Helper()
	p := &plugin{stage: s, dir: s.TempDir()}
	p.rotate("first")
	p.does(script)
	p.kubeconfig = s.behind(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") == p.accepted.Load() {
			r.Header.Set("Authorization", "Bearer "+s.Config.BearerToken)
		}
		next.ServeHTTP(w, r)
	})
	config, err := clientcmd.LoadFromFile(p.kubeconfig)
	s.must(err)
	config.AuthInfos["test"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode, Command: "/bin/sh", Args: []string{filepath.Join(p.dir, "plugin")},
	}}
	s.must(clientcmd.WriteToFile(*config, p.kubeconfig))
	return p
}

func (p *plugin) write(name, content string) {
	p.Helper()
	path := filepath.Join(p.dir, name)
	p.must(os.WriteFile(path+".new", []byte(content), 0o600))
	p.must(os.Rename(path+".new", path))
}

// does replaces the plugin's script. It runs in the plugin's folder, and $EXPIRY may add a field to its answer.
func (p *plugin) does(script string) {
	p.write("plugin", fmt.Sprintf(`cd %q; echo >>runs
grant() { echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {'"$EXPIRY"'"token": "'"$(cat token)"'"}}'; }
%s`, p.dir, script))
}

// rotate makes the server refuse every token but a new one, which the plugin then grants.
func (p *plugin) rotate(token string) {
	p.write("token", token)
	p.accepted.Store("Bearer " + token)
}

func (p *plugin) runs() int {
	lines, _ := os.ReadFile(filepath.Join(p.dir, "runs"))
	return len(lines)
}

func TestASlowLoginIsNotARequestThatTimesOut(t *testing.T) {
	s := newStage(t)
	for _, target := range []string{"pods", "customresourcedefinitions/none"} {
		p := s.withPlugin("sleep 4; grant")
		r := s.whystuck("--kubeconfig", p.kubeconfig, "--request-timeout=3s", target)
		if strings.Contains(r.stdout+r.stderr, "in time") || strings.Contains(r.stderr, "cannot use") || p.runs() != 1 || (target == "pods" && r.code != 0) {
			t.Errorf("%s: want an answer after one run of the plugin, got %d runs and %+v", target, p.runs(), r)
		}
	}
}

func TestAFailedLoginIsTriedOnceAndNamed(t *testing.T) {
	s := newStage(t)
	p := s.withPlugin("exit 7")
	if r := s.whystuck("--kubeconfig", p.kubeconfig); r.code != 2 || !strings.Contains(r.stderr, "credential plugin failed") || p.runs() != 1 {
		t.Errorf("want exit 2 after one run of the plugin, got %d runs and %+v", p.runs(), r)
	}
}

func TestATokenThatIsRefusedIsRenewed(t *testing.T) {
	s := newStage(t)
	p := s.withPlugin("grant")
	for _, token := range []string{"first", "second"} {
		// client-go keeps the token of the first run, as it does between the rounds of `wait` and the calls of `mcp`.
		p.rotate(token)
		if r := s.whystuck("--kubeconfig", p.kubeconfig); r.code != 0 {
			t.Errorf("with the %s token: %+v", token, r)
		}
	}
}

func TestServeIsStaleWhileItCannotLogIn(t *testing.T) {
	// A login that nobody completes. It ends with the test, which removes its folder.
	const hangs = "while [ -e token ] && [ ! -e done ]; do sleep 0.2; done; grant"
	for name, c := range map[string]struct{ before, after, why string }{
		"the token is refused and the plugin fails": {"grant", "exit 1", "log in again"},
		"the token is refused and the plugin hangs": {"grant", hangs, ""},
		"the token expires and the plugin hangs":    {fmt.Sprintf(`EXPIRY='"expirationTimestamp": "%s", '; grant`, time.Now().UTC().Format(time.RFC3339)), hangs, "credential plugin has not answered"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			p := s.withPlugin(c.before)
			v := s.serve("--kubeconfig", p.kubeconfig, "-n", s.namespace)
			v.shows()

			p.does(c.after)
			p.rotate("second")
			v.becomes(true)
			s.eventually(func() error {
				if why := v.becomes(true).Why; !strings.Contains(why, c.why) {
					return fmt.Errorf("it is stale because of %q, want %q", why, c.why)
				}
				return nil
			})

			p.does("grant")
			p.write("done", "")
			v.becomes(false)
			s.apply(deployment("web", 1, ""))
			v.shows("NoNodes Deployment $NS/web")
		})
	}
}
