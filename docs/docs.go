// Package docs lets programs hold the product to what its manual says.
package docs

import _ "embed"

// RBAC is reference/rbac.md, whose tables are the most that the bundle may grant.
//
//go:embed reference/rbac.md
var RBAC string
