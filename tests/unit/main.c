#include "tests/unit/unit.h"

#include <errno.h>

int main(void)
{
    TCase *tests = tcase_create("unit");
    tcase_set_timeout(tests, 60);
    unit_register(tests);
    Suite *suite = suite_create(program_invocation_short_name);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? 0 : 1;
}
