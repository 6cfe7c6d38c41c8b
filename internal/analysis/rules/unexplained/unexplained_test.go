package unexplained_test

import (
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

func TestPods(t *testing.T) {
	waiting := func(age string) []Part {
		return []Part{Node("a"), Pod("web", age).On("a").Started("state: {waiting: {reason: SomethingNew, message: try later}}")}
	}
	halfDone := func(running string) []Part {
		pod := Pod("web", "1h").On("a").With(`spec: {restartPolicy: Never, containers: [{name: app}, {name: ` + running + `}]},
			status: {phase: Running, podIP: 10.0.0.1, containerStatuses: [
				{name: app, state: {terminated: {exitCode: 0, finishedAt: @30m}}}, {name: ` + running + `, ready: true, state: {running: {}}}]}`)
		return []Part{Node("a"), pod}
	}
	Run(t, []Case{
		{Name: "an unknown waiting reason gets time", Given: waiting("2m"), Waiting: 1},
		{Name: "and is then reported", Given: waiting("1h"), Want: []string{"Unexplained Pod shop/web high possible"}, Says: []string{"for 60m"}},
		{Name: "a sidecar outlives the app", Given: halfDone("istio-proxy"), Want: []string{"Unexplained Pod shop/web"},
			Says: []string{"app (exit code 0) has exited", "restartPolicy: Always"}},
		{Name: "two workers finish at different times", Given: halfDone("upload")},
	})
}

func TestWorkloadsWhosePodsAreNotShown(t *testing.T) {
	noPods := []snapshot.Kind{snapshot.Pods}
	set := func(age, ready string) []Part {
		return []Part{Object("StatefulSet db", "metadata: {generation: 2, creationTimestamp: @"+age+"}, spec: {replicas: 2}, "+
			"status: {observedGeneration: 2, replicas: 2, readyReplicas: "+ready+"}")}
	}
	pastDeadline := func(observedGeneration string) []Part {
		return []Part{Object("Deployment web", `metadata: {generation: 2}, spec: {replicas: 2}, status: {observedGeneration: `+observedGeneration+`,
			replicas: 3, readyReplicas: 2, updatedReplicas: 1,
			conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded, lastTransitionTime: @5m}]}`)}
	}
	Run(t, []Case{
		{Name: "no pod is ready", Given: set("3h", "0"), Unread: noPods, Want: []string{"Unexplained StatefulSet shop/db critical possible"},
			Says: []string{"0 of 2 pods ready", "does not show when this began"}},
		{Name: "a new one gets time", Given: set("1m", "0"), Unread: noPods, Waiting: 1},
		{Name: "one unready pod may be a rollout", Given: set("3h", "1"), Unread: noPods, Waiting: 1},
		{Name: "past its progress deadline", Given: pastDeadline("2"), Unread: noPods, Want: []string{"Unexplained Deployment shop/web high possible"},
			Says: []string{"progress deadline"}},
		{Name: "edited since the deadline", Given: pastDeadline("1"), Unread: noPods, Waiting: 1},
	})
}
