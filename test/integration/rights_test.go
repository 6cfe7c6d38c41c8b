package integration

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/test/controlplane"
)

// kubeconfigFor returns a kubeconfig for one of the namespace's ServiceAccounts.
func (s *stage) kubeconfigFor(account string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), "kubeconfig")
	token := strings.TrimSpace(s.sh("k create token " + account))
	s.must(controlplane.WriteKubeconfig(path, clientcmdapi.Cluster{Server: s.Config.Host, CertificateAuthority: s.Config.CAFile}, token))
	return path
}

func TestAViewerOfOneNamespaceGetsTheSchedulersMessage(t *testing.T) {
	s := newStage(t)
	s.node("node-a", controlPlaneNode)
	s.sh("k create rolebinding viewer --clusterrole=view --user=viewer")
	s.apply(deployment("web", 1, requests("cpu: 8")))

	f := s.expect(want{"InsufficientResources Deployment $NS/web", "", []string{"8 CPUs"}}, "--as=viewer")
	report, err := s.whystuck("--as=viewer", "-o", "json").report()
	s.must(err)
	if !slices.Contains(report.Unchecked, finding.Unchecked{What: "nodes", Why: "forbidden"}) || f.Confidence != finding.Likely || len(f.Next) == 0 {
		t.Errorf("it should be less sure, and say what it could not read: %+v", report)
	}
}

func TestAClaimThatCannotBeReadIsOnlyUnbound(t *testing.T) {
	s := newStage(t)
	s.node("node-a")
	s.sh("k create role pods --verb=get,list --resource=pods; k create rolebinding pods --role=pods --user=narrow")
	s.apply(claim("data", "ReadWriteOnce", "storageClassName: premium"), deployment("web", 1, mountsData))
	s.expect(want{is: "ClaimUnbound Deployment $NS/web", culprit: "PersistentVolumeClaim $NS/data"}, "--as=narrow")
}

func TestWhatCannotBeJudgedExitsWithTwo(t *testing.T) {
	s := newStage(t)
	for reason, args := range map[string][]string{
		"cannot list pods in $NS: forbidden":       {"--as=nobody"},
		"there is no deploy/absent in namespace":   {"deploy/absent"},
		"there is no pod/absent in namespace":      {"absent"},
		`the cluster has no type called "gadget"`:  {"gadget/one"},
		`namespace "no-such-place" does not exist`: {"-n", "no-such-place"},
		"does not accept the credentials":          {"--token=wrong"},
	} {
		if r := s.whystuck(args...); r.code != 2 || r.stdout != "" || !strings.Contains(r.stderr, s.expand(reason)) {
			t.Errorf("%v: want exit 2 and %q, got %+v", args, reason, r)
		}
	}
}
