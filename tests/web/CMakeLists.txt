vitals_test(web_test . vitals_web)
