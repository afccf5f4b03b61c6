// Package recycle reuses buffers of many sizes. Those that nobody has asked for
// in a while go to the garbage collector. It keeps no budget; its users do.
package recycle
