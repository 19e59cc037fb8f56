// Every kernel of our own.
#pragma once

#include "graphkit/kernels/device/own/attention.h"
#include "graphkit/kernels/device/own/elements.h"
#include "graphkit/kernels/device/own/lines.h"
#include "graphkit/kernels/device/own/moves.h"
#include "graphkit/kernels/device/own/product.h"
#include "graphkit/kernels/device/own/rows.h"
#include "graphkit/kernels/device/own/sparse.h"
#include "graphkit/kernels/device/own/top.h"
#include "graphkit/kernels/device/own/windows.h"
