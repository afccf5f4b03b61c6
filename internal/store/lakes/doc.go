// Package lakes opens any lake by its location. It links the clouds' SDKs, so only
// the node and the commands import it; all else is handed a store.Store.
package lakes
