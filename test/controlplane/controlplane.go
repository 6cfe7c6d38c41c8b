// Package controlplane runs a real etcd, kube-apiserver, kube-controller-manager
// and kube-scheduler on loopback, for tests.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// Bin returns the folder with the binaries.
func Bin() string {
	if dir := os.Getenv("WHYSTUCK_TEST_BIN"); dir != "" {
		return dir
	}
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", ".tools", "bin")
}

// Require skips the test if the binaries are not there, or fails it if WHYSTUCK_TEST_REQUIRE is set.
// With -short it always skips.
func Require(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs a control plane")
	}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "helm"} {
		if _, err := os.Stat(filepath.Join(Bin(), name)); err == nil {
			continue
		}
		if os.Getenv("WHYSTUCK_TEST_REQUIRE") != "" {
			t.Fatalf("there is no %s in %s; run scripts/install-tools", name, Bin())
		}
		t.Skipf("SKIPPED: there is no %s in %s; run scripts/install-tools", name, Bin())
	}
}

// Plane is a running control plane. It has no kubelets, so the controller that would declare its nodes dead is off.
type Plane struct {
	// Kubeconfig is the path of an administrator's kubeconfig.
	Kubeconfig string
	Config     *rest.Config
	Client     *kubernetes.Clientset
	// Etcd is the URL of the storage.
	Etcd string
	// Dir holds the logs and whatever else belongs to this run.
	Dir         string
	Scheduler   *Process
	APIServer   *Process
	Controllers *Process

	running        []*Process
	apiServerFlags []string
}

// Start starts a control plane. Stop it when done.
func Start() (_ *Plane, err error) {
	p := &Plane{}
	if p.Dir, err = os.MkdirTemp("", "whystuck-controlplane-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Stop()
		}
	}()
	if err := p.startStorage(); err != nil {
		return nil, err
	}
	if err := p.StartScheduler(); err != nil {
		return nil, err
	}
	// ReplicationControllers are left to a test that runs their controller with too few rights.
	p.Controllers, err = p.Launch("kube-controller-manager", append(p.clientFlags(), "--controllers=*,-node-lifecycle-controller,-replicationcontroller-controller",
		"--service-account-private-key-file="+p.path("account.key"), "--flex-volume-plugin-dir="+p.path("flex"), "--pvclaimbinder-sync-period=1s")...)
	if err != nil {
		return nil, err
	}
	return p, p.await("/api/v1/namespaces/default/serviceaccounts/default")
}

func (p *Plane) clientFlags() []string {
	return []string{"--kubeconfig=" + p.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000"}
}

// StartScheduler starts the default scheduler, at first or after it has been stopped.
func (p *Plane) StartScheduler() (err error) {
	p.Scheduler, err = p.Launch("kube-scheduler", p.clientFlags()...)
	return err
}

func (p *Plane) path(name string) string { return filepath.Join(p.Dir, name) }

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, users: [audited]}, {level: Metadata, verbs: [create, delete], resources: [{resources: [pods, pods/eviction]}]}]`

// AuditLog is the path of the API server's log of who has created, evicted and deleted pods.
func (p *Plane) AuditLog() string { return p.path("audit.log") }

// AuditedToken is that of a second administrator, called audited, all of whose requests are in that log too.
func (p *Plane) AuditedToken() string { return p.Config.BearerToken + "2" }

func freePorts(n int) (ports []string, err error) {
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// startStorage starts etcd and the API server.
func (p *Plane) startStorage() error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	etcd, token := "http://127.0.0.1:"+ports[0], rand.Text()
	key, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	p.Etcd, p.Kubeconfig = etcd, p.path("kubeconfig")
	err = errors.Join(
		os.WriteFile(p.path("account.key"), key, 0o600),
		os.WriteFile(p.path("audit.yaml"), []byte(auditPolicy), 0o600),
		os.WriteFile(p.path("tokens.csv"), []byte(token+",admin,admin,system:masters\n"+token+"2,audited,audited,system:masters\n"), 0o600),
		WriteKubeconfig(p.Kubeconfig, clientcmdapi.Cluster{Server: "https://127.0.0.1:" + ports[2], CertificateAuthority: p.path("apiserver.crt")}, token),
	)
	if err != nil {
		return err
	}
	if _, err := p.Launch("etcd", "--data-dir="+p.path("etcd"), "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls=http://127.0.0.1:"+ports[1], "--unsafe-no-fsync"); err != nil {
		return err
	}
	p.apiServerFlags = []string{"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + ports[2],
		"--endpoint-reconciler-type=none", "--cert-dir=" + p.Dir, "--token-auth-file=" + p.path("tokens.csv"), "--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.96.0.0/16", "--service-account-issuer=https://kubernetes.default.svc", "--allow-privileged",
		"--service-account-key-file=" + p.path("account.key"), "--service-account-signing-key-file=" + p.path("account.key"),
		"--audit-policy-file=" + p.path("audit.yaml"), "--audit-log-path=" + p.AuditLog(),
		// A webhook is then called at its endpoints, which tests put on loopback or leave empty, and never at a cluster IP.
		"--enable-aggregator-routing", "--disable-admission-plugins=TaintNodesByCondition"}
	return p.StartAPIServer()
}

// StartAPIServer starts the API server, at first or after it has been stopped.
func (p *Plane) StartAPIServer() (err error) {
	if p.APIServer, err = p.Launch("kube-apiserver", p.apiServerFlags...); err != nil {
		return err
	}
	return p.await("/readyz")
}

// WriteKubeconfig writes a kubeconfig for one cluster and user.
func WriteKubeconfig(path string, cluster clientcmdapi.Cluster, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": &cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, path)
}

// await waits until the API server answers a path.
func (p *Plane) await(path string) (err error) {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if p.Config, err = clientcmd.BuildConfigFromFlags("", p.Kubeconfig); err != nil {
			continue
		}
		p.Config.QPS, p.Config.WarningHandler = -1, rest.NoWarnings{}
		if p.Client, err = kubernetes.NewForConfig(p.Config); err != nil {
			continue
		}
		if err = p.Client.RESTClient().Get().AbsPath(path).Do(context.Background()).Error(); err == nil {
			return nil
		}
	}
	log, _ := os.ReadFile(p.path("kube-apiserver.log"))
	return fmt.Errorf("waiting for %s: %w\n%s", path, err, log[max(0, len(log)-2000):])
}

// Process is one running component.
type Process struct{ cmd *exec.Cmd }

// Launch starts one of the binaries. It ends with the plane at the latest.
func (p *Plane) Launch(name string, args ...string) (*Process, error) {
	log, err := os.OpenFile(p.path(name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(filepath.Join(Bin(), name), args...)
	cmd.Stdout, cmd.Stderr, cmd.Env, cmd.SysProcAttr = log, log, []string{"HOME=" + p.Dir}, DieWithParent()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	process := &Process{cmd}
	p.running = append(p.running, process)
	return process, nil
}

// Stop ends the process.
func (p *Process) Stop() {
	if p.cmd.ProcessState == nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
	}
}

// Stop ends every process and removes the plane's files.
func (p *Plane) Stop() {
	for _, process := range p.running {
		process.Stop()
	}
	_ = os.RemoveAll(p.Dir)
}
