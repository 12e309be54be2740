// Deals out the definition levels of a page along its layers, from the leaf outwards.
#include "format/lance_file/read/pages/layers.h"

static void add_code(Layers *layers, size_t step, bool is_empty) {
    size_t code = ++layers->max_definition;
    layers->step[code] = (uint8_t)step;
    layers->is_empty[code] = is_empty;
}

bool layers_parse(const int32_t *stored, size_t count, const LeafSteps *steps, Layers *layers,
                  Error *error) {
    *layers = (Layers){.max_repetition = steps->lists[0], .step = {NO_STEP}};
    if (count != steps->count)
        return fail_damaged(error, "a page has %zu layers where its type has %zu", count,
                            steps->count);
    for (size_t i = 0; i < count; i++) {
        size_t step = count - 1 - i;
        int32_t layer = stored[i];
        if (layer < LAYER_VALID_ITEM || layer > LAYER_NULLABLE_EMPTYABLE_LIST)
            return fail_unsupported(error, "the layer number %d is not supported; " REWRITE_ADVICE,
                                    layer);
        bool is_list = layer != LAYER_VALID_ITEM && layer != LAYER_NULLABLE_ITEM;
        if (is_list != (steps->lists[step] != steps->lists[step + 1]))
            return fail_damaged(error, "a page does not have the lists of its type");
        if (layer == LAYER_NULLABLE_ITEM || layer == LAYER_NULLABLE_LIST ||
            layer == LAYER_NULLABLE_EMPTYABLE_LIST)
            add_code(layers, step, false);
        if (layer == LAYER_EMPTYABLE_LIST || layer == LAYER_NULLABLE_EMPTYABLE_LIST)
            add_code(layers, step, true);
        if (!steps->lists[step])
            layers->max_with_slot = layers->max_definition;
    }
    return true;
}
