// Package docs lets programs hold the product to what its manual says.
package docs

import _ "embed"

// RBAC is rbac.md, whose tables are the most that the bundle may grant.
//
//go:embed rbac.md
var RBAC string
