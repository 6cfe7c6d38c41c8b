package finding

import "slices"

// weakening are the actions that lift a restriction which someone may have set on purpose.
var weakening = []Action{Uncordon, RemoveTaint, LabelNode, RaiseQuota, LowerPodSecurity, LiftGate}

// Rate marks a fix whose actions remove a safeguard. Such a fix is Destructive,
// so that a program which goes by the risk alone leaves it to a person.
func (f *Fix) Rate() {
	if slices.ContainsFunc(f.Actions, func(a Action) bool { return slices.Contains(weakening, a) }) {
		f.Weakens = true
	}
	if f.Weakens {
		f.Risk = Destructive
	}
}

// Harmless is true of a fix that loses nothing and removes no safeguard. Only such a fix may come first.
func (f Fix) Harmless() bool { return f.Risk != Destructive }
