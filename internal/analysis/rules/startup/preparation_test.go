package startup_test

import (
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func TestDevices(t *testing.T) {
	const reason, prefix = "FailedPrepareDynamicResources", "Failed to prepare dynamic resources: prepare dynamic resources: "
	failing := func(why string) []Part { return []Part{Node("a"), creating("5m").Event("1m", reason, prefix+why)} }
	failed := []string{"DevicePreparationFailed Pod shop/web"}
	Run(t, []Case{
		{Name: "the driver is not registered", Given: failing("DRA driver gpu.test is not registered"), Want: failed, Says: []string{"DRA driver gpu.test is not registered with the kubelet of node a"}},
		{Name: "in the words of older kubelets", Given: failing("plugin name gpu.test not found in the list of registered DRA plugins"), Want: failed, Says: []string{"DRA driver gpu.test"}},
		{Name: "a new node gets time for it", Waiting: 1,
			Given: []Part{Node("a").With("metadata: {creationTimestamp: @50s}"), creating("30s").Event("10s", reason, prefix+"DRA driver gpu.test is not registered")}},
		{Name: "the driver fails", Given: failing("NodePrepareResources failed for ResourceClaim cards: card 3 is in reset"), Want: failed, Says: []string{"ResourceClaim cards", "card 3 is in reset"}},
		{Name: "or does not answer", Given: failing("NodePrepareResources: rpc error: code = DeadlineExceeded desc = context deadline exceeded"), Want: failed, Says: []string{"does not answer"}},
		{Name: "the pod has bypassed the scheduler", Given: failing("pod web (uid-web) is not allowed to use ResourceClaim cards (uid-cards)"), Want: failed, Says: []string{"cards is not reserved"}},
		{Name: "an unknown error is quoted", Given: failing("checkpoint ResourceClaim cache: disk full"), Want: failed, Says: []string{"disk full"}},
		{Name: "a later sandbox shows that it has passed", Want: []string{"IPExhaustion"},
			Given: []Part{Node("a"), creating("5m").Event("3m", reason, prefix+"DRA driver gpu.test is not registered").Event("1m", "FailedCreatePodSandBox", noAddress)}},
	})
}

func TestOwnership(t *testing.T) {
	const (
		reason   = "VolumePermissionChangeInProgress"
		progress = "Setting volume ownership for uid-web/volumes/kubernetes.io~csi/pvc-1/mount, processed 812345 files."
	)
	slow := []string{"VolumeMount Pod shop/web"}
	Run(t, []Case{
		{Name: "it outweighs the timeout that it causes", Want: slow, Says: []string{"fsGroupChangePolicy: OnRootMismatch", "812345 files"},
			Given: []Part{Node("a"), creating("6m").Event("2m", reason, progress).Event("1m", "FailedMount", mountTimeout)}},
		{Name: "and shows that the volume has been attached", Want: slow,
			Given: []Part{Node("a"), creating("6m").Event("5m", "FailedAttachVolume", `Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) old`).Event("1m", reason, progress)}},
		{Name: "the policy is not offered twice", Want: slow, Says: []string{"Let it finish"}, Omits: []string{"Set securityContext"},
			Given: []Part{Node("a"), creating("6m").With("spec: {securityContext: {fsGroupChangePolicy: OnRootMismatch}}").Event("1m", reason, progress)}},
		{Name: "a minute of it is a wait", Given: []Part{Node("a"), creating("70s").Event("10s", reason, progress)}, Waiting: 1},
	})
}

func TestTokens(t *testing.T) {
	const prefix = `MountVolume.SetUp failed for volume "kube-api-access-x" : `
	pod := func() *Builder {
		return creating("5m").With("spec: {serviceAccountName: writer, volumes: [{name: kube-api-access-x, projected: {sources: [{serviceAccountToken: {path: token}}]}}]}")
	}
	failing := func(why string) Part { return pod().Event("1m", "FailedMount", prefix+why) }
	a, account, gone := Node("a"), Object("ServiceAccount writer", ""), failing(`failed to fetch token: serviceaccounts "writer" not found`)
	missing, mount := []string{"ServiceAccountMissing Pod shop/web"}, []string{"VolumeMount Pod shop/web"}
	Run(t, []Case{
		{Name: "the ServiceAccount is gone", Given: []Part{a, gone}, Want: missing, Says: []string{`"writer" no longer exists`}, Omits: []string{"connection"}},
		{Name: "the event alone tells", Given: []Part{a, gone}, Unread: []snapshot.Kind{snapshot.ServiceAccounts}, Want: missing},
		{Name: "and so does the state alone", Given: []Part{a, pod()}, Want: missing},
		{Name: "but not a list that was never read", Given: []Part{a, pod()}, Unread: []snapshot.Kind{snapshot.ServiceAccounts}, Waiting: 1},
		{Name: "it has been made again", Given: []Part{a, account, gone}, Waiting: 1},
		{Name: "the audience is not allowed", Want: mount, Says: []string{"audience"}, Omits: []string{"connection"},
			Given: []Part{a, account, failing(`failed to fetch token: serviceaccounts "writer" is forbidden: system:node:a is not authorized to request tokens for audience "vault"`)}},
		{Name: "the API server is out of reach", Given: []Part{a, account, failing("failed to fetch token: dial tcp: i/o timeout")}, Want: mount, Says: []string{"connection"}},
		{Name: "no signer answers", Given: []Part{a, account, failing("credential bundle is not issued yet")}, Want: mount, Says: []string{"PodCertificateRequest"}},
	})
}
