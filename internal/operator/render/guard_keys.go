package render

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// keysGuard is what proves a key's creator. The webhook only fills it in: a webhook can be off, or leave a namespace out.
// The guard also holds while the operator is down, so that a key can always be revoked.
func keysGuard() guard {
	return guard{
		name: names.KeysGuard,
		rules: []admissionv1.NamedRuleWithOperations{
			requests(v1alpha1.GroupVersion.Group, "rayaccesskeys rayaccesskeys/status", admissionv1.Create, admissionv1.Update, admissionv1.Delete),
		},
		variables: keyVariables(),
		refuse: `!variables.isNew && (request.?subResource.orValue('') == 'status' ||
(variables.widens ? !variables.mayWiden : !(variables.isOwn || ` + isController + ` || variables.ownsServiceKey || variables.mayRunCode)))`,
		message: "only a key's creator may extend it, raise its limits or rotate it, and only while in all of the key's groups. " +
			"For a service key, that takes the right to update its target. " +
			"Users who may run code on the target may also revoke or tighten a key. Only the operator writes its status",
		forEveryone: keyRules(),
	}
}

func keyVariables() []admissionv1.Variable {
	const target = `authorizer.group('ray.io').resource(variables.key.target.kind.lowerAscii() + 's').
namespace(request.namespace).name(variables.key.target.name)`
	raises := func(limit string) string {
		path := ".spec.?limits.?" + limit
		return "(oldObject" + path + ".hasValue() && (!object" + path + ".hasValue() || object" + path + ".value() > oldObject" + path + ".value()))"
	}
	return []admissionv1.Variable{
		{Name: "isNew", Expression: `request.operation == 'CREATE'`},
		{Name: "key", Expression: `variables.isNew ? object.spec : oldObject.spec`},
		{Name: "isService", Expression: `variables.key.?service.orValue(false)`},
		{Name: "isOwn", Expression: `!variables.isService && variables.key.?creator.?username.orValue('') == request.userInfo.username`},
		{Name: "ownsServiceKey", Expression: `variables.isService && ` + target + `.check('update').allowed()`},
		{Name: "mayRunCode", Expression: target + `.subresource('dashboard').check('create').allowed()`},
		{Name: "widens", Expression: isUpdate + ` && (timestamp(object.spec.expires) > timestamp(oldObject.spec.expires) ||
object.spec.?rotation != oldObject.spec.?rotation || ` + raises("requestsPerMinute") + ` || ` + raises("openRequests") + `)`},
		{Name: "mayWiden", Expression: `variables.ownsServiceKey || (variables.isOwn &&
variables.key.creator.?uid.orValue('') == request.userInfo.?uid.orValue('') &&
variables.key.creator.?groups.orValue([]).all(group, group in request.userInfo.?groups.orValue([])))`},
	}
}

func keyRules() []admissionv1.Validation {
	const namesTheCaller = `has(object.spec.creator) &&
object.spec.creator.?username.orValue('') == request.userInfo.username &&
object.spec.creator.?uid.orValue('') == request.userInfo.?uid.orValue('') &&
object.spec.creator.?groups.orValue([]) == request.userInfo.?groups.orValue([]) &&
object.spec.creator.?extra.orValue({}) == request.userInfo.?extra.orValue({})`
	// The role edit may impersonate a ServiceAccount's name, but not its UID.
	const isImpersonatedAccount = `request.userInfo.username.startsWith('` + accesskey.AccountPrefix + `') && request.userInfo.?uid.orValue('') == ''`

	return []admissionv1.Validation{
		validation(`!variables.isNew || (`+namesTheCaller+`)`,
			"spec.creator must be the user who creates the key: use kubectl rayguard key create, which fills it in"),
		validation(`!variables.isNew || !(`+isImpersonatedAccount+`)`,
			"a key cannot be made with --as a ServiceAccount, because nothing would record who made it: "+
				"make it in your own name, and add --service if it must outlast you"),
		validation(`!variables.isNew || !variables.isService || (object.spec.access == ['App'] && variables.ownsServiceKey)`,
			"a service key takes only the access App, and the right to update its target: ask someone who has that right, or make a personal key"),
		validation(`!(`+isUpdate+`) || object.spec.?service.orValue(false) == variables.isService`,
			"spec.service cannot be changed: make a new key"),
		validation(`!(`+isUpdate+`) || object.spec.?revoked.orValue(false) || !oldObject.spec.?revoked.orValue(false)`,
			"spec.revoked cannot be unset: remove that field from your manifest, or make a new key"),
	}
}

// HasKeyRules tells the guard of keys from that of an earlier release, which proves less.
func HasKeyRules(stored *admissionv1.ValidatingAdmissionPolicy) bool {
	isMissing := func(rule admissionv1.Validation) bool {
		return !slices.ContainsFunc(stored.Spec.Validations, func(found admissionv1.Validation) bool { return found.Expression == rule.Expression })
	}
	return !slices.ContainsFunc(keyRules(), isMissing)
}
