package fix_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/fix"
	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/kubectl"
)

const (
	podSpec    = "spec: {containers: [{name: app, image: app}]}"
	replicated = "spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, " + podSpec + "}}"
	jobSpec    = "spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}"

	selectorPatch = `{"spec":{"nodeSelector":{"disk":"ssd"}}}`
	templatePatch = `{"spec":{"template":` + selectorPatch + `}}`
	recreateTail  = " | kubectl -n shop replace --force -f -"
)

func web(kind string) finding.Ref { return finding.Ref{Kind: kind, Namespace: Namespace, Name: "web"} }

func editSpec(kind string, edit func(*corev1.PodSpec)) fix.Change {
	return fix.Change{Action: finding.WidenNodeChoice, Summary: "edit it", Targets: []finding.Ref{web(kind)}, Edit: fix.EditSpec(edit)}
}

func selectSSD(kind string) fix.Change {
	return editSpec(kind, func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{"disk": "ssd"} })
}

func TestPlans(t *testing.T) {
	serviceAccount := &corev1.ServiceAccount{}
	serviceAccount.Namespace, serviceAccount.Name = Namespace, "robot"
	create := fix.Change{Action: finding.CreateObject, Summary: "create it", Create: []kube.Object{serviceAccount}}
	uncordon := fix.Change{
		Action: finding.Uncordon, Summary: "uncordon it", Targets: []finding.Ref{kube.NodeRef("a")},
		Edit: func(node kube.Object) { node.(*corev1.Node).Spec.Unschedulable = false },
	}
	tolerate := editSpec("Pod", func(spec *corev1.PodSpec) {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Key: "gpu", Operator: corev1.TolerationOpExists})
	})
	deployment := Object("Deployment web", replicated)
	const (
		patchDeployment = "kubectl -n shop patch deployment/web -p '" + templatePatch + "'"
		createRobot     = "kubectl -n shop create serviceaccount robot"
		nudge           = "kubectl -n shop annotate deployment/web --overwrite whystuck/nudge=T1"
	)
	for _, c := range []struct {
		name, kind         string
		given              []Part
		changes            []fix.Change
		refused, unapplied bool

		commands []string
		risk     finding.Risk
		note     string
	}{
		{name: "a Deployment is patched", kind: "Deployment", given: []Part{deployment}, changes: []fix.Change{selectSSD("Deployment")},
			commands: []string{patchDeployment}, risk: finding.Restarts},
		{name: "one that is only in a manifest gets no command", kind: "Deployment", given: []Part{deployment}, unapplied: true,
			changes: []fix.Change{selectSSD("Deployment")}, risk: finding.Safe},
		{name: "Helm would undo the patch", kind: "Deployment", changes: []fix.Change{selectSSD("Deployment")},
			given:    []Part{Object("Deployment web", replicated).With("metadata: {annotations: {meta.helm.sh/release-name: store}}")},
			commands: []string{patchDeployment}, risk: finding.Restarts, note: "the values of release store"},
		{name: "a refused controller is woken", kind: "Deployment", given: []Part{deployment}, changes: []fix.Change{create}, refused: true,
			commands: []string{createRobot, nudge}, risk: finding.Safe, note: "retry now"},
		{name: "the template changes before its pods are let in", kind: "Deployment",
			given:    []Part{deployment, Node("a").With("spec: {unschedulable: true}")},
			changes:  []fix.Change{uncordon, create, selectSSD("Deployment")},
			commands: []string{patchDeployment, createRobot, "kubectl uncordon node/a", nudge}, risk: finding.Destructive, note: "retry now"},
		{name: "a ReplicaSet's stuck pod is deleted", kind: "ReplicaSet", changes: []fix.Change{selectSSD("ReplicaSet")},
			given: []Part{
				Object("ReplicaSet web", replicated), Pod("web-a", "5m").Of("ReplicaSet web"), Pod("web-b", "5m").Of("ReplicaSet web").On("a").Ready(),
			},
			commands: []string{
				"kubectl -n shop patch replicaset/web -p '" + templatePatch + "'", "kubectl -n shop delete pod/web-a --ignore-not-found",
			}, risk: finding.Restarts, note: "does not replace a stuck pod"},
		{name: "a Job that has made progress loses it", kind: "Job", changes: []fix.Change{selectSSD("Job")},
			given: []Part{Object("Job web", jobSpec+", status: {succeeded: 1}")},
			commands: []string{
				"kubectl -n shop get job/web -o json | kubectl patch --local -f - -o json -p '" + templatePatch + "'" + recreateTail,
			}, risk: finding.Destructive, note: "progress so far"},
		{name: "a CronJob's stuck run is started again", kind: "CronJob", changes: []fix.Change{selectSSD("CronJob")},
			given: []Part{
				Object("CronJob web", `spec: {schedule: "0 * * * *", jobTemplate: {`+jobSpec+"}}"), Object("Job web-1", jobSpec).Of("CronJob web"),
			},
			commands: []string{
				`kubectl -n shop patch cronjob/web -p '{"spec":{"jobTemplate":` + templatePatch + "}}'",
				"kubectl -n shop delete job/web-1 --ignore-not-found",
				"kubectl -n shop create job web-retry-t1 --from=cronjob/web",
			}, risk: finding.Restarts, note: "start a new one"},
		{name: "a pending pod can gain a toleration", kind: "Pod", given: []Part{Pod("web", "5m")}, changes: []fix.Change{tolerate},
			commands: []string{`kubectl -n shop patch pod/web -p '{"spec":{"tolerations":[{"key":"gpu","operator":"Exists"}]}}'`},
			risk:     finding.Restarts},
		{name: "for anything else it is recreated", kind: "Pod", given: []Part{Pod("web", "5m")}, changes: []fix.Change{selectSSD("Pod")},
			commands: []string{
				"kubectl -n shop get pod/web -o json | kubectl patch --local -f - -o json -p '" + selectorPatch + "'" + recreateTail,
			}, risk: finding.Restarts, note: "deletes web and creates it again"},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan, err := fix.New(fix.Situation{
				Snapshot: Case{Given: c.given}.Snapshot(), Workloads: []finding.Ref{web(c.kind)},
				Refused: c.refused, Unapplied: map[finding.Ref]bool{web(c.kind): c.unapplied}, Stamp: "T1",
			}, c.changes)
			if err != nil {
				t.Fatal(err)
			}
			got := plan.Fix(kubectl.Writer{})
			if !slices.Equal(got.Commands, c.commands) {
				t.Errorf("the commands are\n%s\nwant\n%s", strings.Join(got.Commands, "\n"), strings.Join(c.commands, "\n"))
			}
			if got.Risk != c.risk || !strings.Contains(got.Note, c.note) || (got.Note == "") != (c.note == "") {
				t.Errorf("got risk %s and note %q, want %s and %q", got.Risk, got.Note, c.risk, c.note)
			}
		})
	}
}

func TestTheManifestHasOnlyTheChange(t *testing.T) {
	plan, err := fix.New(fix.Situation{
		Snapshot: Case{Given: []Part{Object("Deployment web", replicated)}}.Snapshot(), Workloads: []finding.Ref{web("Deployment")},
	}, []fix.Change{selectSSD("Deployment")})
	if err != nil {
		t.Fatal(err)
	}
	const want = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  template:
    spec:
      nodeSelector:
        disk: ssd
`
	if got := plan.Manifest(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestPlansThatCannotBeMade(t *testing.T) {
	situation := fix.Situation{Snapshot: Case{Given: []Part{Object("Deployment web", replicated)}}.Snapshot()}
	for want, change := range map[string]fix.Change{
		"is not in the evidence": selectSSD("StatefulSet"),
		"changes nothing":        editSpec("Deployment", func(*corev1.PodSpec) {}),
		"invalid":                editSpec("Deployment", func(spec *corev1.PodSpec) { spec.ServiceAccountName = "Not A Name" }),
	} {
		if _, err := fix.New(situation, []fix.Change{change}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestRetainComesBeforeAFixThatReplacesAPod(t *testing.T) {
	look := finding.Fix{Summary: "Look", Risk: finding.Safe}
	restart := finding.Fix{Summary: "Restart", Risk: finding.Restarts, Commands: []string{"kubectl -n shop delete pod/web"}}
	retain := fix.RetainVolume(kubectl.Writer{}, "disk")
	const deleted = "metadata: {deletionTimestamp: @1m}"
	for _, c := range []struct {
		name, pvc, policy string
		fixes             []finding.Fix
		want              []string
	}{
		{"the PVC is not deleted", "", "Delete", []finding.Fix{restart}, []string{"Restart restarts"}},
		{"its PV is retained", deleted, "Retain", []finding.Fix{restart}, []string{"Restart restarts"}},
		{"a look leads to a new pod too", deleted, "Delete", []finding.Fix{look}, []string{"Keep safe", "Look safe"}},
		{"its data would go", deleted, "Delete", []finding.Fix{restart, look}, []string{"Keep safe", "Restart destructive", "Look safe"}},
		{"a rule has advised Retain", deleted, "Delete", []finding.Fix{restart, retain}, []string{"Keep safe", "Restart destructive"}},
	} {
		s := Case{Given: []Part{
			Pod("web", "1h").With("spec: {volumes: [{name: d, persistentVolumeClaim: {claimName: data}}]}").On("a"),
			Object("PersistentVolumeClaim data", "spec: {volumeName: disk}, status: {phase: Bound}").With(c.pvc),
			Object("PersistentVolume disk", "spec: {persistentVolumeReclaimPolicy: "+c.policy+"}"),
		}}.Snapshot()
		var got []string
		for _, f := range fix.RetainFirst(s, kubectl.Writer{}, []finding.Ref{web("Pod")}, c.fixes) {
			got = append(got, strings.Fields(f.Summary)[0]+" "+string(f.Risk))
			if warns := strings.Contains(f.Note, "the data is deleted too"); warns == f.Harmless() {
				t.Errorf("%s: a fix of risk %s has the note %q", c.name, f.Risk, f.Note)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
