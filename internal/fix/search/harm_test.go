package search_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/finding"
)

var account = Object("ServiceAccount default", "")

func TestAReleasedVolume(t *testing.T) {
	given := func(earlier string) []Part {
		const shape = "storageClassName: local, accessModes: [ReadWriteOnce]"
		return []Part{account, Node("a"), Object("StorageClass local", "provisioner: kubernetes.io/no-provisioner, volumeBindingMode: Immediate"),
			Object("PersistentVolume disk", "spec: {"+shape+", capacity: {storage: 5Gi}, hostPath: {path: /d}, claimRef: {uid: gone, "+earlier+"}}, status: {phase: Released}"),
			Object("PersistentVolumeClaim data", "spec: {"+shape+", resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}"),
			Pod("web", "5m").With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}").Refused("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims."),
		}
	}
	for earlier, own := range map[string]bool{"namespace: shop, name: data": true, "namespace: payroll, name: data": false, "namespace: shop, name: ledger": false} {
		c := Case{Name: earlier, Given: given(earlier), Want: []string{"NoMatchingVolume"}}
		Run(t, []Case{c})
		fixes := c.Diagnose(t).Findings[0].Fixes
		i := slices.IndexFunc(fixes, func(f finding.Fix) bool { return slices.Contains(f.Actions, finding.ReleaseVolume) })
		if i < 0 || (i == 0) != own || fixes[i].Harmless() != own || fixes[i].Verified != own {
			t.Errorf("after the PVC with %s, the fixes are %+v", earlier, fixes)
		}
	}
}

func TestAVolumeThatIsDueToBeReclaimedIsRetainedFirst(t *testing.T) {
	const shape = "storageClassName: local, accessModes: [ReadWriteOnce]"
	class := Object("StorageClass local", "provisioner: kubernetes.io/no-provisioner, volumeBindingMode: Immediate")
	pod := func(name, message string) *Builder {
		return Pod(name, "5m").With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data-db-0}}]}").Refused("0/1 nodes are available: " + message)
	}
	unbound := []Part{pod("web", "pod has unbound immediate PersistentVolumeClaims."),
		Object("PersistentVolumeClaim data-db-0", "spec: {"+shape+", resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}")}
	missing := []Part{pod("db-0", `persistentvolumeclaim "data-db-0" not found.`).Of("StatefulSet db")}
	for _, c := range []struct {
		phase, policy, earlier string
		given                  []Part
	}{
		{"Released", "Delete", "data-db-0", unbound},
		{"Failed", "Delete", "data-db-0", unbound},
		{"Failed", "Delete", "ledger", unbound},
		{"Released", "Recycle", "ledger", unbound},
		{"Failed", "Delete", "data-db-0", missing},
	} {
		pv := Object("PersistentVolume disk", fmt.Sprintf("spec: {%s, capacity: {storage: 5Gi}, hostPath: {path: /d}, persistentVolumeReclaimPolicy: %s, "+
			"claimRef: {uid: gone, namespace: shop, name: %s}}, status: {phase: %s}", shape, c.policy, c.earlier, c.phase))
		f := Case{Given: append([]Part{account, Node("a"), class, pv}, c.given...)}.Diagnose(t).Findings[0]
		if !strings.Contains(fmt.Sprint(f.Fixes[0].Commands), `"persistentVolumeReclaimPolicy":"Retain"`) || len(Harms(f)) > 0 {
			t.Errorf("for a %s PV of PVC %s with the policy %s, the fixes for %s are %+v", c.phase, c.earlier, c.policy, f.Cause, f.Fixes)
		}
	}
}

func TestWhatAFixMustSayOrLeaveOut(t *testing.T) {
	asking := func(requests string) []Part {
		return []Part{account, Node("a"), Pod("web", "5m").Container("name: app, resources: {requests: {" + requests + "}}").Refused("0/1 nodes are available: 1 Insufficient cpu.")}
	}
	selecting := func(disk string, labels string) []Part {
		return []Part{account, Node("a").With("metadata: {labels: {disktype: nvme}}"), Node("b").With("metadata: {labels: {" + labels + "}}"),
			Pod("web", "5m").With("spec: {nodeSelector: {disktype: " + disk + "}}").Refused("0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector.")}
	}
	const role = "node-role.kubernetes.io/control-plane"
	short, mismatch := []string{"InsufficientResources"}, []string{"NodeSelectorMismatch"}
	Run(t, []Case{
		{Name: "Gi for Mi is a guess", Given: asking("memory: 128Gi"), Want: short, Says: []string{"128Gi to 128Mi, which is a guess that the unit is a typo"}},
		{Name: "so are cores for millicores", Given: asking("cpu: 64"), Want: short, Says: []string{"to 64m, which is a guess that the unit is a typo"}},
		{Name: "a request that is a little too large is none", Given: asking("cpu: 3"), Want: short, Omits: []string{"typo"}},
		{Name: "no node gets a misspelt label", Given: selecting("nvem", ""), Want: mismatch, Omits: []string{"label node"}},
		{Name: "no node's label is overwritten", Given: selecting("spinning", "disktype: ssd"), Want: mismatch, Omits: []string{"label node"}},
		{Name: "no worker gets the control-plane role, and no fix is called drastic that is not", Want: []string{"UntoleratedTaint"},
			Says: []string{"Add a toleration"}, Omits: []string{"label node", "Add a node labelled", "every fix for this"},
			Given: []Part{account, Node("b"), Node("a").With(`metadata: {labels: {` + role + `: ""}}, spec: {taints: [{key: ` + role + `, effect: NoSchedule}]}`),
				Pod("web", "5m").With(`spec: {nodeSelector: {` + role + `: ""}}`).Refused("0/2 nodes are available: 1 node(s) had untolerated taint {" + role + ": }.")}},
		{Name: "a cordon is first looked into", Want: []string{"NodeCordoned"}, Says: []string{"Find out why node a is cordoned", "uncordon node/a"},
			Given: []Part{account, Node("a").With("spec: {unschedulable: true}"), Pod("web", "5m").Refused("0/1 nodes are available: 1 node(s) were unschedulable.")}},
		{Name: "a PVC with a like name is another workload's", Want: []string{"ClaimMissing"}, Omits: []string{"claimName: orders"},
			Given: []Part{account, Node("a"), Object("PersistentVolumeClaim orders", "spec: {volumeName: disk}, status: {phase: Bound}"), Object("PersistentVolume disk", ""),
				Pod("db", "9h").With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: orders}}]}").On("a").Ready(),
				Pod("web", "5m").With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: order}}]}").Refused(`0/1 nodes are available: persistentvolumeclaim "order" not found.`)}},
	})
}

// Two replicas fill two nodes, and no node fits the lowest.
func TestAParallelStatefulSetIsSimulatedAsItsReleaseDoes(t *testing.T) {
	const app = "name: app, image: app, resources: {requests: {cpu: 1750m}}"
	for release, replacesReadyPods := range map[string]bool{"v1.34.3": true, "v1.36.1-eks-1": true, "v1.37.2": false} {
		version := fmt.Sprintf("status: {nodeInfo: {kubeletVersion: %s}}", release)
		replica := func(name string) *Builder { return Pod(name, "1h").Of("StatefulSet db").Container(app) }
		c := Case{Given: []Part{account, Node("a").With(version), Node("b").With(version),
			Object("StatefulSet db", `spec: {replicas: 3, podManagementPolicy: Parallel, selector: {matchLabels: {app: db}}, updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}},
				template: {metadata: {labels: {app: db}}, spec: {containers: [{`+app+`}]}}}, status: {replicas: 3, readyReplicas: 2}`),
			replica("db-0").Refused("0/2 nodes are available: 2 Insufficient cpu."), replica("db-1").On("a").Ready(), replica("db-2").On("b").Ready(),
		}}
		fixes := c.Diagnose(t).Findings[0].Fixes
		halves := slices.ContainsFunc(fixes, func(f finding.Fix) bool {
			return f.Verified && f.Summary == "Lower the CPU request of StatefulSet shop/db from 1750m to 1000m, if the app can run with less"
		})
		if halves != replacesReadyPods || !fixes[0].Verified {
			t.Errorf("on %s the fixes are %+v", release, fixes)
		}
	}
}

func TestContainersThatBreakALimitRange(t *testing.T) {
	const (
		overMaximum = `Error creating: pods "web-x" is forbidden: maximum memory usage per Container is 1Gi, but limit is 2Gi`
		overDefault = `Error creating: Pod "web-x" is invalid: spec.initContainers[0].resources.requests: Invalid value: "768Mi": must be less than or equal to memory limit of 512Mi`
		large       = "resources: {limits: {memory: 2Gi}}"
		asksMore    = "resources: {requests: {memory: 768Mi}}"
	)
	given := func(initContainer, refusal string, more ...Part) []Part {
		return append(more, account, Node("a"), Object("LimitRange caps", "spec: {limits: [{type: Container, max: {memory: 1Gi}, default: {memory: 512Mi}}]}"),
			Object("ReplicaSet web", `spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
				spec: {initContainers: [`+initContainer+`], containers: [{name: app, image: app}]}}}`).Event("2m", "FailedCreate", refusal))
	}
	injected := func(resources string) Part {
		return Pod("web-a", "9h").Of("ReplicaSet web").With("spec: {initContainers: [{name: mesh, restartPolicy: Always, " + resources + "}]}").On("a").Ready()
	}
	for _, c := range []struct {
		Case
		verified bool
	}{
		{Case{Name: "an init container", Given: given("{name: migrate, image: app, "+large+"}", overMaximum), Says: []string{`Init container "migrate" violates the LimitRange`}}, true},
		{Case{Name: "its request is over the default limit", Given: given("{name: migrate, image: app, "+asksMore+"}", overDefault), Says: []string{"memory limit 768Mi for migrate"}}, true},
		{Case{Name: "so is a sidecar's", Given: given("{name: proxy, image: app, restartPolicy: Always, "+asksMore+"}", overDefault), Says: []string{"memory limit 768Mi for proxy"}}, true},
		{Case{Name: "an injected sidecar", Given: given("", overMaximum, injected(large)), Says: []string{`a webhook adds container "mesh"`}}, false},
		{Case{Name: "its request is over the default limit too", Given: given("", overDefault, injected(asksMore)), Says: []string{`a webhook adds container "mesh"`}}, false},
		{Case{Name: "no pod shows what is injected", Given: given("", overDefault), Says: []string{"a webhook probably adds"}}, false},
	} {
		c.Want = []string{"LimitRangeViolation"}
		Run(t, []Case{c.Case})
		if fixes := c.Diagnose(t).Findings[0].Fixes; slices.ContainsFunc(fixes, func(f finding.Fix) bool { return f.Verified }) != c.verified {
			t.Errorf("%s: verified is not %v in %+v", c.Name, c.verified, fixes)
		}
	}
}
